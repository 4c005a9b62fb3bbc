package embedded

import (
	"context"
	"sync"
	"time"

	"caddy-connect-verify/internal/store"
)

// queue is the part of the inbox that a restart may forget.
type queue struct {
	sync.Mutex
	leases map[store.Key]jobLease
	// Every slot before next is leased or gone. Starting there skips their tombstones.
	next store.Position
}

type jobLease struct {
	owner   string
	expires time.Time
	slot    store.Position
}

func (q *queue) owns(key store.Key, owner string) bool {
	q.Lock()
	defer q.Unlock()
	return q.leases[key].owner == owner
}

func (q *queue) rewind(slot store.Position) {
	if store.NewestFirst(q.next, slot) < 0 {
		q.next = slot
	}
}

// committed tells the queue of a durable group. Leases end only now, so that
// no search can find a slot that is neither leased nor deleted.
func (q *queue) committed(queued []store.Position, released []store.Key) {
	if len(queued)+len(released) == 0 {
		return
	}
	q.Lock()
	defer q.Unlock()
	for _, slot := range queued {
		q.rewind(slot)
		if lease, ok := q.leases[slot.Key()]; ok {
			lease.slot = slot
			q.leases[slot.Key()] = lease
		}
	}
	for _, key := range released {
		delete(q.leases, key)
	}
}

// Take implements store.Store.
func (s *Store) Take(_ context.Context, n int, lease store.Lease) ([]store.Job, time.Duration, error) {
	if summary := s.summary.Load(); summary.Paused || summary.Count[store.Waiting] == 0 {
		return nil, store.PollInterval, nil
	}
	now := time.Now()
	keys, wait, err := s.leaseDue(n, lease, now)
	jobs := make([]store.Job, 0, len(keys))
	for _, key := range keys {
		// What cannot be read stays leased for now, so that it holds up no other event.
		job, readErr := s.job(key, now)
		if job != nil {
			jobs = append(jobs, *job)
		} else if readErr != nil {
			err = readErr
		}
	}
	return jobs, wait, err
}

func (s *Store) leaseDue(n int, lease store.Lease, now time.Time) (keys []store.Key, wait time.Duration, _ error) {
	q := &s.queue
	q.Lock()
	defer q.Unlock()
	for key, held := range q.leases {
		if now.After(held.expires) {
			delete(q.leases, key)
			q.rewind(held.slot)
		}
	}
	wait = store.PollInterval
	err := each(s.db, queueKey(q.next), queueKey(store.End), false, func(key, _ []byte) bool {
		q.next = positionIn(key)
		if _, leased := q.leases[q.next.Key()]; leased {
			return true
		}
		if due := q.next.Time(); due.After(now) || len(keys) == n {
			wait = min(wait, max(due.Sub(now), 0))
			return false
		}
		put(&q.leases, q.next.Key(), jobLease{lease.Owner, now.Add(lease.Duration), q.next})
		keys = append(keys, q.next.Key())
		return true
	})
	return keys, wait, err
}

// job returns nil for an event that was dropped a moment ago.
func (s *Store) job(key store.Key, now time.Time) (*store.Job, error) {
	rec, err := getRecord(s.db, key)
	if err != nil {
		return nil, err
	}
	payload, err := getPayload(s.db, rec)
	if payload == nil {
		return nil, err
	}
	return &store.Job{
		Event: rec.Event, Payload: *payload,
		Attempts: rec.Attempts, Round: rec.Round, Age: now.Sub(time.UnixMicro(rec.RoundStart)),
	}, nil
}
