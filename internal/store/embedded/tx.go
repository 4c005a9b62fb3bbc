package embedded

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// tx is one group of changes. Its first error fails the whole group, so the
// steps need not check each one.
type tx struct {
	*Store
	batch   *pebble.Batch
	err     error
	now     int64
	summary summary
	// A record or lane is read once for the group, and written once if it has changed.
	records map[store.Key]*record
	changed map[store.Key]*record
	lanes   map[store.Key]*lane
	// wakes has the targets that the group gave something to look at.
	wakes map[store.Target]bool
}

func (tx *tx) check(err error)       { tx.err = cmp.Or(tx.err, err) }
func (tx *tx) set(key, value []byte) { tx.check(tx.batch.Set(key, value, nil)) }
func (tx *tx) delete(key []byte)     { tx.check(tx.batch.Delete(key, nil)) }

func (tx *tx) each(lower, upper []byte, visit func(key, value []byte) bool) {
	tx.check(each(tx.batch, lower, upper, visit))
}

// known returns a record that the writer need not read, or nil.
func (tx *tx) known(key store.Key) *record {
	if tx.records[key] == nil && tx.recentHeads[key] != nil {
		tx.records[key] = tx.recentHeads[key]
	}
	return tx.records[key]
}

// record returns a record with no state if the log has no entry for key.
func (tx *tx) record(key store.Key) *record {
	rec := tx.known(key)
	if rec != nil {
		return rec
	}
	rec = &record{Event: store.Event{Key: key}}
	if !tx.filters.lacks(key) {
		var err error
		rec, err = getRecord(tx.batch, key)
		tx.check(err)
	}
	tx.records[key] = rec
	return rec
}

// waiting is record for an event in a lane, whose id need not be read.
func (tx *tx) waiting(at place) *record {
	key := at.position().Key()
	if tx.known(key) == nil {
		rec, err := recordOf(tx.batch, key, idEntry{untilFinished, at.position().Micros()})
		tx.check(err)
		tx.records[key] = rec
	}
	return tx.records[key]
}

func (tx *tx) save(rec *record) { tx.changed[rec.Event.Key] = rec }

// flush writes the records and lanes that have changed.
func (tx *tx) flush() {
	for key, rec := range tx.changed {
		if rec.State != 0 {
			tx.set(recordKey(rec.position()), store.Encode(rec))
		}
		id := idEntry{rec.expiry, rec.Arrived}
		if id == rec.stored {
			continue
		}
		if rec.stored == (idEntry{}) {
			tx.summary.IDs++
			tx.filters.add(key)
		}
		tx.set(idKey(key), id.encode())
		rec.stored = id
	}
	tx.keepHeads()
	tx.flushLanes()
}

// keepHeads keeps the records that are first in line. Each is needed again when it is leased, and when its call ends.
func (tx *tx) keepHeads() {
	if len(tx.recentHeads) > maxRecentLanes || tx.lean {
		clear(tx.recentHeads)
	}
	for key, rec := range tx.records {
		l := tx.lanes[rec.Event.Lane()]
		if rec.State == store.Waiting && l != nil && l.Head == rec.place() {
			put(&tx.recentHeads, key, rec)
		} else {
			delete(tx.recentHeads, key)
		}
	}
}
