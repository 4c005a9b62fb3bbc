package embedded

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// Scan implements store.Log. It reads from a snapshot, so an event that changes state meanwhile is in exactly one index.
func (s *Store) Scan(ctx context.Context, query store.Query) (entries []store.Entry, _ error) {
	after, before := store.Position{}, query.From
	if query.Direction == store.Forward {
		after, before = query.From, store.End
	}
	err := s.read(ctx, func(db *pebble.DB) error {
		snapshot := db.NewSnapshot()
		var summary summary
		err := getDecoded(snapshot, summaryKey, &summary)
		scan := func(key store.IndexKey, lower []byte, limit int) {
			lower = slices.MaxFunc([][]byte{lower, append(indexKey(key, after), 0)}, bytes.Compare)
			upper := indexKey(key, before)
			if limit == 0 || err != nil || bytes.Compare(lower, upper) >= 0 {
				return
			}
			err = walk(snapshot, lower, upper, query.Direction, func(key, value []byte) bool {
				entries = append(entries, store.Entry{Position: positionIn(key), FullType: indexValue(value).fullType()})
				limit--
				return limit > 0
			})
		}
		if query.Key != (store.IndexKey{}) {
			scan(query.Key, nil, query.Limit)
		}
		for _, ix := range summary.indexesFor(query) {
			lower, _ := summary.bounds(ix, before)
			// Stopping at the count spares a walk over the tombstones of a drained backlog.
			scan(ix.key(), lower, min(query.Limit, summary.peek(ix.target).Count[ix.state]))
		}
		return errors.Join(err, snapshot.Close())
	})
	return entries, err
}

func (s *summary) indexesFor(query store.Query) (indexes []index) {
	for target := range s.targets {
		if len(query.Targets) > 0 && !slices.Contains(query.Targets, target) {
			continue
		}
		for _, state := range query.States {
			indexes = append(indexes, index{state, target})
			if state == store.Waiting {
				indexes = append(indexes, index{requeued, target})
			}
		}
	}
	return indexes
}

// Records implements store.Log.
func (s *Store) Records(ctx context.Context, keys []store.Key) (records []store.Record, _ error) {
	if err := s.flushDuplicates(ctx); err != nil {
		return nil, err
	}
	err := s.read(ctx, func(db *pebble.DB) error {
		for _, key := range keys {
			rec, err := getRecord(db, key)
			if err != nil {
				return err
			}
			if rec.State != 0 {
				records = append(records, rec.public())
			}
		}
		return nil
	})
	return records, err
}

// Siblings implements store.Log.
func (s *Store) Siblings(ctx context.Context, key store.Key) ([]store.Record, error) {
	summary, err := s.currentSummary(ctx)
	if err != nil {
		return nil, err
	}
	var keys []store.Key
	for target := range summary.targets {
		keys = append(keys, key.For(target))
	}
	return s.Records(ctx, keys)
}

func (rec *record) public() store.Record {
	public := store.Record{
		Event: rec.Event, State: rec.State, Duplicates: rec.Duplicates, Attempts: rec.Attempts, Trace: rec.Trace, Size: rec.size(),
		Due: timeOf(rec.Due), Replayed: timeOf(rec.Replayed), Quarantine: rec.Quarantine, Newer: rec.Newer,
	}
	public.AddAnswer(rec.Answer)
	return public
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

func (s *Store) flushDuplicates(ctx context.Context) error {
	if s.disk.trouble() != nil {
		return nil
	}
	counts := s.claims.takeDuplicates()
	if counts == nil {
		return nil
	}
	return s.write(ctx, func(tx *tx) { tx.addDuplicates(counts) })
}

// bulkStep is how many entries one write of a long job changes, so that events can come between.
const bulkStep = 1000

// Expire implements store.Log.
func (s *Store) Expire(ctx context.Context, keep time.Duration) error {
	cutoff := s.options.Clock().Add(-keep).UnixMicro()
	return s.eraseKept(ctx, func(since int64, _ int) bool { return since <= cutoff })
}

// eraseKept erases kept payloads, oldest first, for as long as goOn says so. That is given the bytes erased so far.
func (s *Store) eraseKept(ctx context.Context, goOn func(keptSince int64, erased int) bool) error {
	for erased := 0; ; {
		summary, err := s.currentSummary(ctx)
		if err != nil || summary.Count[kept] == 0 || !goOn(summary.Floor[kept], erased) {
			return err
		}
		err = s.write(ctx, func(tx *tx) {
			done := 0
			tx.oldest(index{state: kept}, func(at store.Position, _ indexValue) bool {
				if done == bulkStep || !goOn(at.Micros(), erased) {
					return false
				}
				done++
				rec := tx.record(at.Key())
				erased += rec.size()
				tx.erasePayload(rec)
				tx.save(rec)
				return true
			})
		})
		if err != nil {
			return err
		}
	}
}

// ReadMeta implements store.Meta.
func (s *Store) ReadMeta(ctx context.Context) (map[string]string, error) {
	_, err := s.currentSummary(ctx)
	return maps.Clone(*s.meta.Load()), err
}

// SwapMeta implements store.Meta.
func (s *Store) SwapMeta(ctx context.Context, name, old, value string) (bool, error) {
	var swapped bool
	err := s.write(ctx, func(tx *tx) {
		meta, key := maps.Clone(*tx.meta.Load()), keyIn(metaSpace, []byte(name))
		swapped = meta[name] == old
		switch {
		case !swapped:
			return
		case value == "":
			delete(meta, name)
			tx.delete(key)
		default:
			meta[name] = value
			tx.set(key, []byte(value))
		}
		tx.meta.Store(&meta)
	})
	if err != nil {
		return false, err
	}
	return swapped, nil
}
