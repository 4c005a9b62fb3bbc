package embedded

import (
	"context"
	"errors"
	"fmt"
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
	change func(*tx)
	// after, if set, runs once the outcome is known, even if the caller has left.
	after func()
	done  chan error
}

var errClosed = errors.New("the store is closed")

// write makes a change durable. If it fails through ctx, the change may still be made.
func (s *Store) write(ctx context.Context, change func(*tx), after func()) error {
	w := &write{change: change, after: after, done: make(chan error, 1)}
	select {
	case s.writes <- w:
	case <-ctx.Done():
		w.finish(nil)
		return slowDisk(ctx)
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return slowDisk(ctx)
	case <-s.closing.Done():
		return errClosed
	}
}

func slowDisk(ctx context.Context) error {
	return fmt.Errorf("the disk did not confirm a write in time: %w", ctx.Err())
}

func (w *write) finish(err error) {
	if w.after != nil {
		w.after()
	}
	w.done <- err
}

// commitGroups is the only writer. A group is whatever queued up during the
// previous fsync, so a lone write never waits for company.
func (s *Store) commitGroups() {
	var clock int64
	var trimmed trimFloors
	group := make([]*write, 0, maxGroup)
	for {
		select {
		case <-s.closing.Done():
			return
		case first := <-s.writes:
			group = append(group[:0], first)
		}
		store.LetOthersJoin(func() int { return len(s.writes) })
		tx := &tx{batch: s.db.NewIndexedBatch(), summary: *s.summary.Load(), queue: &s.queue, filters: &s.filters, floors: trimmed}
		for i := 0; i < len(group); i++ {
			// Distinct times keep the log in arrival order.
			clock = max(clock+1, time.Now().UnixMicro())
			tx.now = clock
			group[i].change(tx)
			if len(s.writes) > 0 && len(group) < maxGroup && tx.batch.Len() < maxGroupBytes {
				group = append(group, <-s.writes)
			}
		}
		tx.trimLog(s.LogLimit)
		err := s.commit(tx)
		if err == nil {
			trimmed = tx.floors
		}
		for _, w := range group {
			w.finish(err)
		}
		clear(group)
	}
}

func (s *Store) commit(tx *tx) error {
	defer tx.batch.Close() //nolint:errcheck // it only returns the batch to its pool
	if tx.summary != *s.summary.Load() {
		tx.set(summaryKey, store.Encode(tx.summary))
	}
	if tx.err != nil || tx.batch.Empty() {
		return tx.err
	}
	if err := tx.batch.Commit(pebble.Sync); err != nil {
		return err
	}
	committed := tx.summary
	s.summary.Store(&committed)
	s.queue.committed(tx.queued, tx.released)
	if tx.erased {
		s.erased.Store(true)
	}
	if s.unmeasured += tx.batch.Len(); s.unmeasured > measureEvery {
		s.unmeasured = 0
		s.measureSpace()
	}
	return nil
}
