package embedded

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// tx is one group of changes. Its first error fails the whole group, so the
// steps need not check each one.
type tx struct {
	batch   *pebble.Batch
	err     error
	now     int64
	summary summary
	floors  trimFloors
	erased  bool
	filters *filters

	queue *queue
	// What the queue learns once the group is durable.
	queued   []store.Position
	released []store.Key
}

func (tx *tx) check(err error)       { tx.err = cmp.Or(tx.err, err) }
func (tx *tx) set(key, value []byte) { tx.check(tx.batch.Set(key, value, nil)) }
func (tx *tx) delete(key []byte)     { tx.check(tx.batch.Delete(key, nil)) }

func (tx *tx) record(key store.Key) *record {
	if tx.filters.lacks(key) {
		return &record{Event: store.Event{Key: key}}
	}
	rec, err := getRecord(tx.batch, key)
	tx.check(err)
	return rec
}

// admitted gives an event that has just been let in its record. One that was
// delivered before, and then forgotten or expired, starts over.
func (tx *tx) admitted(rec *record, event store.Event) {
	if rec.State == store.Delivered {
		tx.erase(rec)
	}
	if rec.State == 0 {
		*rec = record{Event: event, First: tx.now, expiry: rec.expiry, stored: rec.stored}
	}
}

func (tx *tx) save(rec *record) {
	tx.set(recordKey(rec.position()), store.Encode(rec))
	tx.saveID(rec)
}

func (tx *tx) saveID(rec *record) {
	if rec.stored == (idEntry{}) {
		tx.summary.IDs++
		tx.filters.add(rec.Event.Key)
	}
	if id := (idEntry{rec.expiry, rec.First}); id != rec.stored {
		tx.set(idKey(rec.Event.Key), id.encode())
	}
}

func (tx *tx) erase(rec *record) {
	tx.move(rec, 0)
	tx.delete(recordKey(rec.position()))
}

// move puts a record in another state's indexes; state 0 takes it out of all.
func (tx *tx) move(rec *record, state store.State) {
	if rec.State == state {
		return
	}
	at, facets := rec.position(), rec.Event.Facets()
	if rec.State != 0 {
		tx.unlist(rec.State, facets, at)
	}
	if rec.State = state; state == 0 {
		return
	}
	tx.summary.Count[state]++
	tx.floors.lower(state, at)
	value := facets
	for facet := range slices.Chunk(facets, len(store.Facet{})) {
		tx.set(indexKey(state, store.Facet(facet), at), value)
		value = nil
	}
}

func (tx *tx) unlist(state store.State, facets []byte, at store.Position) {
	tx.summary.Count[state]--
	for facet := range slices.Chunk(facets, len(store.Facet{})) {
		tx.delete(indexKey(state, store.Facet(facet), at))
	}
}

// schedule makes a held event waiting, and due after the delay.
func (tx *tx) schedule(rec *record, delay time.Duration) {
	tx.unschedule(rec)
	rec.Due = tx.now + delay.Microseconds()
	tx.set(queueKey(rec.slot()), nil)
	tx.queued = append(tx.queued, rec.slot())
	tx.move(rec, store.Waiting)
}

func (tx *tx) unschedule(rec *record) {
	if rec.Due != 0 {
		tx.delete(queueKey(rec.slot()))
		rec.Due = 0
	}
}

func (tx *tx) hold(rec *record, payload store.Payload) {
	key, size := payloadKey(rec.position()), payloadHeader+len(payload.Request)+len(payload.Body)
	// Writing in place spares a copy of the body.
	op := tx.batch.SetDeferred(len(key), size)
	copy(op.Key, key)
	binary.BigEndian.PutUint32(op.Value, uint32(len(payload.Request)))
	copy(op.Value[payloadHeader+copy(op.Value[payloadHeader:], payload.Request):], payload.Body)
	tx.check(op.Finish())
	rec.PayloadSize, rec.Round, rec.RoundStart = uint32(size), 0, tx.now
	rec.expiry = whileHeld
	tx.schedule(rec, 0)
}

// finish remembers the id for the retention, and erases what was held.
func (tx *tx) finish(rec *record, retention time.Duration) {
	rec.expiry = tx.now + retention.Microseconds()
	if rec.State.Held() {
		tx.unschedule(rec)
		tx.check(tx.batch.DeleteSized(payloadKey(rec.position()), rec.PayloadSize, nil))
		rec.Round, rec.RoundStart, rec.PayloadSize = 0, 0, 0
		tx.released, tx.erased = append(tx.released, rec.Event.Key), true
	}
}

// has tells a settlement that is sent again from a new one.
func (rec *record) has(attempt *store.Attempt) bool {
	return attempt != nil && slices.Contains(rec.Trace, *attempt)
}

func (rec *record) trace(attempt *store.Attempt) {
	if len(rec.Trace) == store.TraceLimit {
		rec.Trace = slices.Delete(rec.Trace, 1, 2)
	}
	rec.Trace = append(rec.Trace, *attempt)
	rec.Attempts++
}

// trimFloors says, by state, where the index's live entries start. Searching
// from there skips the tombstones of all that was trimmed before.
type trimFloors [store.Dead + 1]store.Position

func (f *trimFloors) lower(state store.State, at store.Position) {
	if store.NewestFirst(f[state], at) < 0 {
		f[state] = at
	}
}

// trimLog removes the oldest finished entries, a few hundred at a time.
func (tx *tx) trimLog(limit int) {
	excess := tx.summary.Count[store.Delivered] + tx.summary.Count[store.Failed] - limit
	if excess <= limit/400 {
		return
	}
	type entry struct {
		state  store.State
		at     store.Position
		facets []byte
	}
	var oldest []entry
	for _, state := range []store.State{store.Delivered, store.Failed} {
		wanted := len(oldest) + min(excess, tx.summary.Count[state])
		if wanted == len(oldest) {
			continue
		}
		tx.check(each(tx.batch, indexKey(state, store.Facet{}, tx.floors[state]), indexKey(state, store.Facet{}, store.End), false,
			func(key, facets []byte) bool {
				oldest = append(oldest, entry{state, positionIn(key), slices.Clone(facets)})
				return len(oldest) < wanted
			}))
	}
	slices.SortFunc(oldest, func(a, b entry) int { return store.NewestFirst(b.at, a.at) })
	for _, e := range oldest[:min(excess, len(oldest))] {
		tx.unlist(e.state, e.facets, e.at)
		tx.delete(recordKey(e.at))
		tx.floors[e.state] = e.at
	}
}
