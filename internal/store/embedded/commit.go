package embedded

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// A group's bounds keep its commit short, and well within the disk's reserve.
const (
	maxGroup      = 1024
	maxGroupBytes = 4 << 20
)

// write is a change that waits for its group's fsync.
type write struct {
	// Whoever swaps out change, the writer or a caller that gives up, finishes the write.
	change atomic.Pointer[func(*tx)]
	then   func()
	done   chan error
}

// write makes a change durable. If it fails through ctx, the change may still be made.
func (s *Store) write(ctx context.Context, change func(*tx)) error {
	return s.writeThen(ctx, change, func() {})
}

// writeThen is write, and calls then once the outcome is known, even if the caller has left.
func (s *Store) writeThen(ctx context.Context, change func(*tx), then func()) error {
	session, err := s.enter(ctx, toWrite)
	if err != nil {
		then()
		return err
	}
	defer session.leave()
	return session.write(ctx, change, then)
}

func (s *session) write(ctx context.Context, change func(*tx), then func()) error {
	w := &write{then: then, done: make(chan error, 1)}
	w.change.Store(&change)
	select {
	case s.writes <- w:
		select {
		case err := <-w.done:
			return err
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	// Taking the change back frees its body, so a stalled disk piles up none.
	untouched := w.change.Swap(nil) != nil
	if untouched {
		then()
	}
	return s.late(ctx)
}

// late explains why the disk did not answer before ctx ended.
func (s *Store) late(ctx context.Context) error {
	return s.disk.explain(fmt.Errorf("the disk did not answer in time: %w", ctx.Err()))
}

// commitGroups is the only writer. A group is whatever queued up during the
// previous fsync, so a lone write never waits for company.
func (s *session) commitGroups() {
	var group []*write
	for {
		var w *write
		select {
		case <-s.ending.Done():
			return
		case w = <-s.writes:
		}
		store.LetOthersJoin(func() int { return len(s.writes) })
		err := s.transact(s.db, func(tx *tx) {
			for {
				change := w.change.Swap(nil)
				if change != nil {
					tx.readClock()
					(*change)(tx)
					group = append(group, w)
				}
				if len(s.writes) == 0 || len(group) == maxGroup || tx.batch.Len() >= maxGroupBytes {
					break
				}
				w = <-s.writes
			}
			tx.trimLog()
			s.written.Add(int64(tx.batch.Len()))
		})
		for _, w := range group {
			w.then()
			w.done <- err
		}
		clear(group)
		group = group[:0]
	}
}

// readClock sets the time for the next change. Arrivals can run a little ahead of
// the clock. More than that is a clock that was set back, and must not stop time.
func (tx *tx) readClock() {
	now := tx.options.Clock().UnixMicro()
	if tx.lastArrival > now+time.Second.Microseconds() {
		tx.lastArrival = 0
	}
	tx.now = max(now, tx.lastArrival)
}

// tick returns a time that no other event has, which keeps the log in arrival order.
func (tx *tx) tick() int64 {
	tx.now = max(tx.now, tx.lastArrival+1)
	tx.lastArrival = tx.now
	return tx.now
}

// transact makes and commits one group of changes. They have touched the holds
// and the queues in memory, so after a failure the store cannot go on.
func (s *Store) transact(db *pebble.DB, changes func(*tx)) error {
	if err := s.disk.failure(); err != nil {
		return err
	}
	defer s.disk.busy()()
	before := s.summary.Load()
	tx := &tx{
		Store: s, batch: db.NewIndexedBatch(), summary: before.clone(),
		records: make(map[store.Key]*record), changed: make(map[store.Key]*record), lanes: make(map[store.Key]*lane),
	}
	defer tx.batch.Close() //nolint:errcheck // it only returns the batch to its pool
	tx.readClock()
	changes(tx)
	tx.flush()
	if tx.err == nil && (!tx.batch.Empty() || !reflect.DeepEqual(&tx.summary, before)) {
		tx.summary.Commits++
		tx.set(summaryKey, store.Encode(tx.summary))
		s.disk.wrote(tx.batch.Len())
		tx.check(tx.batch.Commit(pebble.Sync))
		if tx.err == nil {
			s.summary.Store(new(tx.summary))
			s.disk.committed(tx.summary.Commits)
		}
	}
	if tx.err != nil {
		return s.disk.fail(tx.err)
	}
	for target, woken := range tx.wakes {
		if woken {
			s.options.Wake(target)
		}
	}
	return nil
}
