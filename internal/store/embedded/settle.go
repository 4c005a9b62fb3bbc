package embedded

import (
	"context"
	"time"

	"caddy-connect-verify/internal/store"
)

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, settlement store.Settlement) error {
	key := settlement.Event.Key
	if settlement.Held {
		return s.write(ctx, func(tx *tx) { tx.settleJob(settlement) }, nil)
	}
	if settlement.Attempt == nil {
		s.release(key, settlement.Owner)
		return nil
	}
	owned := s.owns(key, settlement.Owner)
	err := s.write(ctx, func(tx *tx) { tx.settleClaim(settlement, owned) }, nil)
	// While an acceptance is unrecorded, its claim still keeps copies from the app.
	if err == nil || settlement.State != store.Delivered {
		s.release(key, settlement.Owner)
	}
	return err
}

func (tx *tx) settleClaim(settlement store.Settlement, owned bool) {
	rec := tx.recordFor(settlement.Event)
	if !rec.trace(settlement.Attempt) {
		return
	}
	switch {
	case settlement.State == store.Delivered:
		tx.finish(rec, settlement.Retention)
		tx.move(rec, store.Delivered)
	case rec.State == 0, owned && tx.expiry(rec.Event.Key) <= tx.now:
		tx.move(rec, store.Failed)
	}
	tx.save(rec)
}

func (tx *tx) settleJob(settlement store.Settlement) {
	rec := tx.record(settlement.Event.Key)
	// An event dropped in mid-call stays erased.
	if rec == nil || settlement.Attempt != nil && !rec.trace(settlement.Attempt) {
		return
	}
	switch {
	case settlement.State == store.Delivered:
		tx.finish(rec, settlement.Retention)
		tx.move(rec, store.Delivered)
	case rec.State == store.Waiting && tx.queue.owns(rec.Event.Key, settlement.Owner):
		tx.released = append(tx.released, rec.Event.Key)
		if settlement.Attempt != nil {
			rec.Round++
		}
		if settlement.State == store.Dead {
			tx.unschedule(rec)
			tx.move(rec, store.Dead)
		} else {
			tx.schedule(rec, settlement.RetryIn)
		}
	}
	tx.save(rec)
}

// Apply implements store.Store.
func (s *Store) Apply(ctx context.Context, action store.Action, keys []store.Key, retention time.Duration) ([]store.Key, error) {
	var changed []store.Key
	err := s.write(ctx, func(tx *tx) {
		for _, key := range keys {
			if tx.apply(action, key, retention) {
				changed = append(changed, key)
			}
		}
	}, nil)
	if err != nil {
		return nil, err
	}
	return changed, nil
}

func (tx *tx) apply(action store.Action, key store.Key, retention time.Duration) bool {
	if action == store.Forget {
		expiry := tx.expiry(key)
		if expiry <= tx.now || expiry == whileHeld {
			return false
		}
		tx.delete(idKey(key))
		return true
	}
	rec := tx.record(key)
	switch {
	case rec == nil, action == store.Replay && !rec.State.Held():
		return false
	case action == store.Replay:
		rec.Round, rec.RoundStart = 0, tx.now
		tx.schedule(rec, 0)
		tx.save(rec)
	default:
		if rec.State.Held() {
			tx.finish(rec, retention)
		}
		tx.move(rec, 0)
		tx.delete(recordKey(key))
	}
	return true
}

// Pause implements store.Store.
func (s *Store) Pause(ctx context.Context, paused bool) error {
	return s.write(ctx, func(tx *tx) { tx.summary.Paused = paused }, nil)
}
