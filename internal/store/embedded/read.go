package embedded

import (
	"context"
	"time"

	"caddy-connect-verify/internal/store"
)

// Scan implements store.Store.
func (s *Store) Scan(_ context.Context, states []store.State, facet store.Facet, before store.Position, limit int) ([]store.Position, error) {
	var positions []store.Position
	summary := s.summary.Load()
	for _, state := range states {
		// Stopping at the count spares a walk over the tombstones of a drained backlog.
		wanted := len(positions) + min(limit, summary.Count[state])
		if wanted == len(positions) {
			continue
		}
		err := each(s.db, indexKey(state, facet, store.Position{}), indexKey(state, facet, before), true, func(key, _ []byte) bool {
			positions = append(positions, positionIn(key))
			return len(positions) < wanted
		})
		if err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// Records implements store.Store.
func (s *Store) Records(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	// On a full disk the log must still be readable, if a second behind.
	if !s.full.Load() {
		if err := s.flushDuplicates(ctx); err != nil {
			return nil, err
		}
	}
	records := make([]store.Record, 0, len(keys))
	for _, key := range keys {
		rec, err := getRecord(s.db, key)
		if err != nil {
			return nil, err
		} else if rec.State == 0 {
			continue
		}
		record := store.Record{
			Event: rec.Event, State: rec.State, Position: rec.position(),
			Duplicates: rec.Duplicates, Attempts: rec.Attempts, Trace: rec.Trace,
		}
		if rec.Due != 0 {
			record.Due = time.UnixMicro(rec.Due)
		}
		records = append(records, record)
	}
	return records, nil
}

// Payload implements store.Store.
func (s *Store) Payload(_ context.Context, key store.Key) (*store.Payload, error) {
	rec, err := getRecord(s.db, key)
	if err != nil {
		return nil, err
	}
	return getPayload(s.db, rec)
}

// Stats implements store.Store.
func (s *Store) Stats(context.Context) (store.Stats, error) {
	summary := s.summary.Load()
	stats := store.Stats{Waiting: summary.Count[store.Waiting], Dead: summary.Count[store.Dead], Paused: summary.Paused}
	if stats.Waiting == 0 {
		return stats, nil
	}
	err := each(s.db, indexKey(store.Waiting, store.Facet{}, store.Position{}), indexKey(store.Waiting, store.Facet{}, store.End), false,
		func(key, _ []byte) bool {
			stats.Oldest = time.Since(positionIn(key).Time())
			return false
		})
	return stats, err
}
