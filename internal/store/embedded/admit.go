package embedded

import (
	"context"
	"sync"
	"time"

	"caddy-connect-verify/internal/store"
)

// claimStripes keeps one slow lookup from holding up every other id.
const claimStripes = 64

type claimStripe struct {
	sync.Mutex
	held map[store.Key]claim
	// duplicates are counted here and written later, so that they cost no fsync.
	duplicates map[store.Key]int
}

// claim lasts until its result is durable.
type claim struct {
	owner   string
	expires time.Time
	// written is set for an enqueue, and closed when its write is over. Pebble
	// shows a write before its fsync, so until then the id proves nothing.
	written chan struct{}
}

func (s *Store) stripe(key store.Key) *claimStripe { return &s.claims[key[0]%claimStripes] }

// admit decides on an id. It waits out an enqueue of the same id, which takes one fsync.
func (s *Store) admit(ctx context.Context, key store.Key, mine claim) (store.Verdict, error) {
	for {
		verdict, written, err := s.tryAdmit(key, mine)
		if written == nil {
			return verdict, err
		}
		select {
		case <-written:
		case <-ctx.Done():
			return 0, slowDisk(ctx)
		}
	}
}

func (s *Store) tryAdmit(key store.Key, mine claim) (store.Verdict, <-chan struct{}, error) {
	stripe, now := s.stripe(key), time.Now()
	stripe.Lock()
	defer stripe.Unlock()
	other, claimed := stripe.held[key]
	if other.written != nil {
		return 0, other.written, nil
	}
	id, err := s.id(key)
	switch {
	case err != nil:
		return 0, nil, err
	case id.expiry > now.UnixMicro():
		put(&stripe.duplicates, key, stripe.duplicates[key]+1)
		return store.Duplicate, nil, nil
	case claimed && other.owner != mine.owner && now.Before(other.expires):
		return store.InProgress, nil, nil
	case s.full.Load():
		return 0, nil, errDiskFull
	}
	put(&stripe.held, key, mine)
	return store.Admitted, nil, nil
}

func (s *Store) id(key store.Key) (idEntry, error) {
	if s.filters.lacks(key) {
		return idEntry{}, nil
	}
	return getID(s.db, key)
}

func put[V any](m *map[store.Key]V, key store.Key, value V) {
	if *m == nil {
		*m = make(map[store.Key]V)
	}
	(*m)[key] = value
}

func (s *Store) owns(key store.Key, owner string) bool {
	stripe := s.stripe(key)
	stripe.Lock()
	defer stripe.Unlock()
	return stripe.held[key].owner == owner
}

func (s *Store) release(key store.Key, owner string) {
	stripe := s.stripe(key)
	stripe.Lock()
	defer stripe.Unlock()
	if stripe.held[key].owner == owner {
		delete(stripe.held, key)
	}
}

// Claim implements store.Store.
func (s *Store) Claim(ctx context.Context, key store.Key, lease store.Lease) (store.Verdict, error) {
	return s.admit(ctx, key, claim{owner: lease.Owner, expires: time.Now().Add(lease.Duration)})
}

// Enqueue implements store.Store.
func (s *Store) Enqueue(ctx context.Context, event store.Event, payload store.Payload, owner string, _ store.Durability) (store.Verdict, error) {
	written := make(chan struct{})
	if verdict, err := s.admit(ctx, event.Key, claim{owner: owner, written: written}); verdict != store.Admitted {
		return verdict, err
	}
	err := s.write(ctx, func(tx *tx) {
		rec := tx.record(event.Key)
		tx.admitted(rec, event)
		tx.hold(rec, payload)
		tx.save(rec)
	}, func() {
		s.release(event.Key, owner)
		close(written)
	})
	if err != nil {
		return 0, err
	}
	return store.Admitted, nil
}

// Seen implements store.Store.
func (s *Store) Seen(_ context.Context, key store.Key) (bool, error) {
	id, err := s.id(key)
	return id.expiry > time.Now().UnixMicro(), err
}

func (s *Store) flushDuplicates(ctx context.Context) error {
	var counts []map[store.Key]int
	for i := range s.claims {
		stripe := &s.claims[i]
		stripe.Lock()
		if stripe.duplicates != nil {
			counts, stripe.duplicates = append(counts, stripe.duplicates), nil
		}
		stripe.Unlock()
	}
	if counts == nil {
		return nil
	}
	return s.write(ctx, func(tx *tx) {
		for _, stripe := range counts {
			for key, count := range stripe {
				if rec := tx.record(key); rec.State != 0 {
					rec.Duplicates += count
					tx.save(rec)
				}
			}
		}
	}, nil)
}
