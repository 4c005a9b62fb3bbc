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
	rec := tx.record(settlement.Event.Key)
	if rec.has(settlement.Attempt) {
		return
	}
	if rec.State == 0 || owned && rec.expiry <= tx.now {
		tx.admitted(rec, settlement.Event)
	}
	rec.trace(settlement.Attempt)
	switch {
	case settlement.State == store.Delivered:
		tx.finish(rec, settlement.Retention)
		tx.move(rec, store.Delivered)
	case rec.State == 0:
		tx.move(rec, store.Failed)
	}
	tx.save(rec)
}

func (tx *tx) settleJob(settlement store.Settlement) {
	rec := tx.record(settlement.Event.Key)
	// An event dropped in mid-call stays erased.
	if rec.State == 0 || rec.has(settlement.Attempt) {
		return
	}
	if settlement.Attempt != nil {
		rec.trace(settlement.Attempt)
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
	switch rec := tx.record(key); {
	case action == store.Forget && rec.expiry > tx.now && !rec.State.Held():
		rec.expiry = 0
		tx.saveID(rec)
	case action == store.Replay && rec.State.Held():
		rec.Round, rec.RoundStart = 0, tx.now
		tx.schedule(rec, 0)
		tx.save(rec)
	case action == store.Drop && rec.State != 0:
		if rec.State.Held() {
			tx.finish(rec, retention)
			tx.saveID(rec)
		}
		tx.erase(rec)
	default:
		return false
	}
	return true
}

// Pause implements store.Store.
func (s *Store) Pause(ctx context.Context, paused bool) error {
	return s.write(ctx, func(tx *tx) { tx.summary.Paused = paused }, nil)
}
