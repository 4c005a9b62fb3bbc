package embedded

import (
	"cmp"
	"time"

	"caddy-connect-verify/internal/store"
)

const (
	// A sweep reads every id, so the pause after it is this many times its length.
	sweepPause    = 1000
	maxSweepPause = time.Hour
	sweepBatch    = 1000
)

// outgrown reports whether the ids call for a larger filter.
func (s *Store) outgrown() bool {
	filter := s.filters.current.Load()
	return filter == nil || s.summary.Load().IDs > filter.capacity
}

// sweep deletes the ids that have expired and have left the log, and makes a new filter of the rest.
func (s *Store) sweep() error {
	s.filters.rebuilding.Lock()
	defer s.filters.rebuilding.Unlock()
	filter := newIDFilter(s.summary.Load().IDs)
	defer s.filters.next.Store(nil)
	// Once this returns, each id is either committed, for the scan to find, or added by the writer.
	if err := s.write(s.closing, func(*tx) { s.filters.next.Store(filter) }, nil); err != nil {
		return err
	}
	for from := []byte{idSpace}; from != nil; {
		expired, resume, err := s.scanIDs(from, filter)
		if err == nil {
			err = s.write(s.closing, func(tx *tx) { tx.deleteIDs(expired) }, nil)
		}
		if err != nil {
			return err
		}
		from = resume
	}
	s.filters.current.Store(filter)
	return nil
}

// scanIDs reads on until it has a batch of ids to delete, and says where to resume.
func (s *Store) scanIDs(from []byte, filter *idFilter) (expired []store.Key, resume []byte, _ error) {
	now := time.Now().UnixMicro()
	err := each(s.db, from, []byte{idSpace + 1}, false, func(raw, value []byte) bool {
		key := store.Key(raw[1:])
		if len(expired) == sweepBatch || s.closing.Err() != nil {
			resume = idKey(key)
			return false
		}
		filter.add(key)
		if decodeID(value).expiry <= now {
			// The write that follows reads it again, and reports any error.
			if rec, _ := getRecord(s.db, key); rec.State == 0 {
				expired = append(expired, key)
			}
		}
		return true
	})
	return expired, resume, cmp.Or(err, s.closing.Err())
}

func (tx *tx) deleteIDs(keys []store.Key) {
	for _, key := range keys {
		// The id may have come again since it was read.
		if rec := tx.record(key); rec.State == 0 && rec.expiry <= tx.now {
			tx.delete(idKey(key))
			tx.summary.IDs--
		}
	}
}
