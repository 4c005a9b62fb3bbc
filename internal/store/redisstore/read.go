package redisstore

import (
	"context"
	"slices"
	"time"

	"caddy-connect-verify/internal/store"
)

func intOf(reply any) int      { return int(reply.(int64)) }
func bytesOf(reply any) []byte { return []byte(reply.(string)) }

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, states []store.State, facet store.Facet, before store.Position, limit int) ([]store.Position, error) {
	codes := make([]byte, len(states))
	for i, state := range states {
		codes[i] = byte(state)
	}
	steps := s.stepOnEach("scan", codes, facet[:], before[:], limit)
	if err := s.run(ctx, steps...); err != nil {
		return nil, err
	}
	var positions []store.Position
	for _, st := range steps {
		for member := range slices.Chunk(bytesOf(st.reply), len(facet)+len(before)) {
			positions = append(positions, store.Position(member[len(facet):]))
		}
	}
	return positions, nil
}

// Records implements store.Store.
func (s *Store) Records(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	steps := make([]*step, len(keys))
	for i, key := range keys {
		steps[i] = s.stepOn(key, "record")
	}
	if err := s.run(ctx, steps...); err != nil {
		return nil, err
	}
	records := make([]store.Record, 0, len(keys))
	for i, st := range steps {
		if fields := st.reply.([]any); len(fields) > 0 {
			record, err := decodeRecord(keys[i], fields)
			if err != nil {
				return nil, err
			}
			records = append(records, record)
		}
	}
	return records, nil
}

// The fields of a record, as ledger.lua returns it.
const (
	stateField = iota
	firstField
	eventField
	duplicatesField
	attemptsField
	_ // round
	_ // round start
	dueField
	traceField
)

func decodeRecord(key store.Key, fields []any) (store.Record, error) {
	record := store.Record{
		State: store.State(intOf(fields[stateField])), Position: store.PositionOf(fields[firstField].(int64), key),
		Duplicates: intOf(fields[duplicatesField]), Attempts: intOf(fields[attemptsField]),
		Trace: make([]store.Attempt, len(fields)-traceField),
	}
	if due := fields[dueField].(int64); due != 0 {
		record.Due = time.UnixMilli(due)
	}
	for i := range record.Trace {
		if err := store.Decode(bytesOf(fields[traceField+i]), &record.Trace[i]); err != nil {
			return record, err
		}
	}
	err := store.Decode(bytesOf(fields[eventField]), &record.Event)
	record.Key = key
	return record, err
}

// Payload implements store.Store.
func (s *Store) Payload(ctx context.Context, key store.Key) (*store.Payload, error) {
	read := s.stepOn(key, "payload")
	if err := s.run(ctx, read); err != nil {
		return nil, err
	}
	if fields := read.reply.([]any); len(fields) > 0 {
		return &store.Payload{Request: bytesOf(fields[0]), Body: bytesOf(fields[1])}, nil
	}
	return nil, nil
}

// Stats implements store.Store.
func (s *Store) Stats(ctx context.Context) (stats store.Stats, _ error) {
	steps := s.stepOnEach("stats")
	if err := s.run(ctx, steps...); err != nil {
		return stats, err
	}
	for _, st := range steps {
		fields := st.reply.([]any)
		stats.Waiting += intOf(fields[0])
		stats.Dead += intOf(fields[1])
		stats.Oldest = max(stats.Oldest, time.Duration(fields[2].(int64))*time.Microsecond)
		stats.Paused = stats.Paused || intOf(fields[3]) == 1
	}
	return stats, nil
}
