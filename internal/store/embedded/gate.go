package embedded

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// admit decides on an id. It waits out an enqueue of the same id, which takes one fsync.
func (s *Store) admit(ctx context.Context, key store.Key, mine claim) (store.Verdict, error) {
	session, err := s.enter(ctx, toWrite)
	if err != nil {
		return 0, err
	}
	defer session.leave()
	for {
		verdict, written, err := s.tryAdmit(session.db, key, mine)
		if written == nil {
			return verdict, err
		}
		select {
		case <-written:
		case <-ctx.Done():
			return 0, s.late(ctx)
		}
	}
}

func (s *Store) tryAdmit(db *pebble.DB, key store.Key, mine claim) (store.Verdict, <-chan struct{}, error) {
	stripe := s.claims.stripe(key)
	stripe.Lock()
	defer stripe.Unlock()
	other := stripe.byKey[key]
	if other.written != nil {
		return 0, other.written, nil
	}
	seen, err := s.seen(db, key, s.options.Clock().UnixMicro())
	switch {
	case err != nil:
		return 0, nil, s.disk.explain(err)
	case seen:
		put(&stripe.duplicates, key, stripe.duplicates[key]+1)
		return store.Duplicate, nil, nil
	case other.owner != mine.owner && time.Now().Before(other.expires):
		return store.InProgress, nil, nil
	case s.full():
		return 0, nil, errDiskFull
	}
	put(&stripe.byKey, key, mine)
	return store.Admitted, nil, nil
}

// seen reports whether any target has an event's id.
func (s *Store) seen(db *pebble.DB, key store.Key, now int64) (bool, error) {
	for target := range s.summary.Load().targets {
		if s.filters.lacks(key.For(target)) {
			continue
		}
		id, err := getID(db, key.For(target))
		if err != nil || id.expiry > now {
			return err == nil, err
		}
	}
	return false, nil
}

// Claim implements store.Gate.
func (s *Store) Claim(ctx context.Context, event store.Event, lease store.Lease) (store.Admission, error) {
	verdict, err := s.admit(ctx, event.Key, claim{owner: lease.Owner, expires: time.Now().Add(lease.Duration)})
	if verdict != store.Admitted || event.Order.Group == "" {
		return store.Admission{Verdict: verdict}, err
	}
	admission := store.Admission{Verdict: store.Admitted}
	err = s.write(ctx, func(tx *tx) {
		mine := hold{event: event.Key, group: event.Order.Group, owner: lease.Owner, until: tx.now + lease.Duration.Microseconds()}
		admission.Newer = tx.newerThan(event)
		if admission.Newer != "" {
			admission.Verdict = store.Outdated
		} else if !tx.holds.take(event.Lane(), mine, tx.now) {
			admission.Verdict = store.Busy
			tx.claims.release(event.Key, lease.Owner)
		}
	})
	if err != nil {
		return store.Admission{}, err
	}
	return admission, nil
}

// Settle implements store.Gate.
func (s *Store) Settle(ctx context.Context, settlement store.Settlement, policy store.RetentionPolicy) (err error) {
	key := settlement.Event.Key
	if settlement.Transition != store.Release || settlement.Attempt != nil || settlement.Event.Order.Group != "" {
		owned := s.claims.owner(key) == settlement.Owner
		err = s.write(ctx, func(tx *tx) { tx.settle(settlement, owned, policy) })
	}
	// While an acceptance is unrecorded, its claim still keeps copies from the app.
	if err == nil || settlement.Transition == store.Release {
		s.claims.release(key, settlement.Owner)
	}
	return err
}

// Enqueue implements store.Gate.
func (s *Store) Enqueue(ctx context.Context, arrival store.Arrival) (store.Admission, error) {
	arrival.Routes = arrival.AllRoutes()
	written := make(chan struct{})
	verdict, err := s.admit(ctx, arrival.Event.Key, claim{owner: arrival.Owner, written: written})
	if verdict != store.Admitted {
		return store.Admission{Verdict: verdict}, err
	}
	var admission store.Admission
	key, owner := arrival.Event.Key, arrival.Owner
	err = s.writeThen(ctx, func(tx *tx) { admission = tx.enqueue(arrival) }, func() {
		s.claims.release(key, owner)
		close(written)
	})
	if err != nil {
		return store.Admission{}, err
	}
	return admission, nil
}

// Ignore implements store.Gate.
func (s *Store) Ignore(ctx context.Context, event store.Event, payload *store.Payload) error {
	if s.full() {
		return errDiskFull
	}
	return s.write(ctx, func(tx *tx) { tx.ignore(event, payload) })
}

func (tx *tx) addDuplicates(counts []map[store.Key]int) {
	for _, stripe := range counts {
		for key, count := range stripe {
			tx.countDuplicates(tx.siblings(key), count)
		}
	}
}
