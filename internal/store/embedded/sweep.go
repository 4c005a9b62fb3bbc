package embedded

import (
	"cmp"
	"slices"
	"time"

	"caddy-connect-verify/internal/store"
)

const (
	// A sweep reads every id and lane, so the pause after it is this many times its length.
	sweepPause    = 1000
	minSweepPause = time.Minute
	maxSweepPause = time.Hour
)

// outgrown reports whether the ids call for a larger filter.
func (s *Store) outgrown() bool {
	filter := s.filters.current.Load()
	return filter == nil || s.summary.Load().IDs > filter.capacity
}

// sweep deletes the lanes and ids that have expired, and makes a new filter of the ids that are left.
func (s *session) sweep() error {
	s.filters.rebuilding.Lock()
	defer s.filters.rebuilding.Unlock()
	filter, now := newIDFilter(s.summary.Load().IDs), s.options.Clock().UnixMicro()
	defer s.filters.next.Store(nil)
	// Once this returns, each id is either committed, for the scan to find, or added by the writer.
	if err := s.write(s.ending, func(*tx) { s.filters.next.Store(filter) }, func() {}); err != nil {
		return err
	}
	err := s.sweepSpace(idSpace, (*tx).deleteID, func(key store.Key, value []byte) bool {
		filter.add(key)
		if id := decodeID(value); id.expiry <= now {
			// The write that follows reads it again, and reports any error.
			rec, _ := recordOf(s.db, key, id)
			return rec.State == 0
		}
		return false
	})
	if err != nil {
		return err
	}
	s.filters.current.Store(filter)
	// A lane that has lapsed is deleted when it is next written.
	return s.sweepSpace(laneSpace, func(tx *tx, key store.Key) { tx.lane(key).changed = true }, func(_ store.Key, value []byte) bool {
		var l lane
		return store.Decode(value, &l) == nil && l.lapsed(now)
	})
}

// sweepSpace removes the expired entries of a key space, a batch at a time.
func (s *session) sweepSpace(space byte, remove func(*tx, store.Key), expired func(key store.Key, value []byte) bool) error {
	for from := []byte{space}; from != nil; {
		var found []store.Key
		lower, visited := from, 0
		from = nil
		err := each(s.db, lower, []byte{space + 1}, func(key, value []byte) bool {
			// An open iterator keeps old tables on the disk, so it is not kept for long.
			visited++
			if len(found) == bulkStep || visited > 100*bulkStep {
				from = slices.Clone(key)
			} else if expired(store.Key(key[1:]), value) {
				found = append(found, store.Key(key[1:]))
			}
			return from == nil
		})
		if err == nil && len(found) > 0 {
			err = s.write(s.ending, func(tx *tx) {
				for _, key := range found {
					remove(tx, key)
				}
			}, func() {})
		}
		err = cmp.Or(err, s.ending.Err())
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *tx) deleteID(key store.Key) {
	// The id may have come again since it was read.
	if rec := tx.record(key); rec.State == 0 && !rec.seen(tx.now) && rec.stored != (idEntry{}) && tx.changed[key] == nil {
		tx.delete(idKey(key))
		tx.summary.IDs--
		rec.stored = idEntry{}
	}
}
