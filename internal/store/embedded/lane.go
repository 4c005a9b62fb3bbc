package embedded

import (
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// lane is what the store knows of one order key. Its times are unix microseconds.
type lane struct {
	// Head is the first event in line. The others are in lineSpace, so a lane with one event needs no entry there.
	Head   place `cbor:"1,keyasint,omitzero"`
	InLine int   `cbor:"2,keyasint,omitempty"`
	Aside  int   `cbor:"3,keyasint,omitempty"`
	// Undelivered counts the dead letters too.
	Undelivered int `cbor:"4,keyasint,omitempty"`

	// Queue and Slot say where the lane is scheduled, if it has an event to offer.
	Queue queueID `cbor:"5,keyasint,omitzero"`
	Slot  place   `cbor:"6,keyasint,omitzero"`

	// Stalled sums the time for which failing events have held up the line, until StallEnds.
	Stalled   time.Duration `cbor:"7,keyasint,omitempty"`
	StallEnds int64         `cbor:"8,keyasint,omitempty"`
	// Bypass is where the line starts while the events before it wait for BypassedType to come back.
	Bypass       place          `cbor:"9,keyasint,omitzero"`
	BypassedType store.IndexKey `cbor:"10,keyasint,omitzero"`

	// Newest is the place of the newest event that the app has accepted, and Groups has that of each latest_wins group.
	Newest place           `cbor:"11,keyasint,omitzero"`
	Groups map[string]mark `cbor:"12,keyasint,omitempty"`
	Expiry int64           `cbor:"13,keyasint,omitempty"`

	key     store.Key
	changed bool
}

type mark struct {
	Time int64  `cbor:"1,keyasint"`
	ID   string `cbor:"2,keyasint"`
}

func (l *lane) lapsed(now int64) bool { return l.Undelivered == 0 && l.Expiry <= now }

func getLane(r pebble.Reader, key store.Key, now int64) (*lane, error) {
	l := new(lane)
	err := getDecoded(r, laneKey(key), l)
	if l.lapsed(now) {
		*l = lane{}
	}
	l.key = key
	return l, err
}

func (tx *tx) lane(key store.Key) *lane {
	l := tx.lanes[key]
	if l != nil {
		return l
	}
	l = tx.recentLanes[key]
	if l == nil || l.lapsed(tx.now) {
		var err error
		l, err = getLane(tx.batch, key, tx.now)
		tx.check(err)
	}
	tx.lanes[key] = l
	return l
}

// maxRecentLanes bounds the lanes, and their heads, that the writer keeps decoded between groups.
const maxRecentLanes = 4096

// flushLanes writes the lanes that have changed.
func (tx *tx) flushLanes() {
	if len(tx.recentLanes) > maxRecentLanes || tx.lean {
		clear(tx.recentLanes)
	}
	for key, l := range tx.lanes {
		switch lapsed := l.lapsed(tx.now); {
		case lapsed && l.changed:
			tx.delete(laneKey(key))
			delete(tx.recentLanes, key)
		case l.changed:
			tx.set(laneKey(key), store.Encode(l))
			l.changed = false
			put(&tx.recentLanes, key, l)
		}
	}
}

func (tx *tx) laneToChange(event store.Event) *lane {
	l := tx.lane(event.Lane())
	l.changed = true
	return l
}

func (l *lane) accepted(rec *record, now int64, policy store.RetentionPolicy) {
	if l.Newest.before(rec.place()) {
		l.Newest = rec.place()
	}
	memory := policy.IDs
	if order := rec.Event.Order; order.Group != "" && order.Time != 0 {
		memory = policy.Groups()
		if order.Time > l.Groups[order.Group].Time {
			put(&l.Groups, order.Group, mark{order.Time, rec.Event.ID})
		}
	}
	l.Expiry = max(l.Expiry, now+memory.Microseconds())
}

// newerThan returns the id of the accepted event that supersedes this one, if any does.
func (l *lane) newerThan(order store.Order) string {
	if newest := l.Groups[order.Group]; order.Time != 0 && !order.Final && newest.Time > order.Time {
		return newest.ID
	}
	return ""
}

func (tx *tx) newerThan(event store.Event) string { return tx.summary.newerAnywhere(event, tx.lane) }

func (tx *tx) joinLine(l *lane, rec *record) {
	rec.StalledBefore = l.Stalled - microseconds(max(l.StallEnds-tx.now, 0))
	if rec.place().before(l.Bypass) {
		l.endBypass()
	}
	behind := rec
	l.InLine++
	switch {
	case l.InLine == 1:
		l.Head = rec.place()
		return
	case rec.place().before(l.Head):
		behind, l.Head = tx.waiting(l.Head), rec.place()
	}
	typeKey := store.TypeKey(behind.Event.Type)
	tx.set(lineKey(l.key, behind.place()), typeKey[:])
}

// bypass makes the line start at next, if that is still in line behind rec.
func (l *lane) bypass(rec, next *record) {
	if next.State != store.Waiting || next.Aside || next.Event.Lane() != l.key || !rec.place().before(next.place()) {
		return
	}
	if l.Bypass == (place{}) {
		l.BypassedType = store.TypeKey(rec.Event.Type)
	}
	l.Bypass = next.place()
}

func (l *lane) endBypass() { l.Bypass, l.BypassedType = place{}, store.IndexKey{} }

func (tx *tx) stepAside(l *lane, rec *record) {
	rec.Aside = true
	l.Aside++
	tx.set(asideKey(l.key, rec.duePlace()), nil)
}

// leaveLane takes a waiting event out of line, or from among those that have stepped aside.
func (tx *tx) leaveLane(l *lane, rec *record) {
	switch {
	case rec.State != store.Waiting:
	case rec.Aside:
		rec.Aside = false
		l.Aside--
		tx.delete(asideKey(l.key, rec.duePlace()))
	case rec.place() != l.Head:
		l.InLine--
		tx.delete(lineKey(l.key, rec.place()))
	case l.InLine == 1:
		l.InLine, l.Head = 0, place{}
	default:
		l.InLine--
		l.Head = tx.first(lineKey(l.key, l.Head), lineKey(l.key, lastPlace))
		tx.delete(lineKey(l.key, l.Head))
	}
}

// first returns the place that ends the first key in the range, or the zero place.
func (tx *tx) first(lower, upper []byte) (found place) {
	tx.each(lower, upper, func(key, _ []byte) bool {
		found = placeIn(key)
		return false
	})
	return found
}

// head returns the event whose turn it is in line, or nil.
func (tx *tx) head(l *lane) *record {
	if l.Bypass != (place{}) {
		l.changed = true
		if l.InLine > 1 && l.Head.before(l.Bypass) {
			l.Bypass = tx.first(lineKey(l.key, l.Bypass), lineKey(l.key, lastPlace))
			if l.Bypass != (place{}) {
				return tx.waiting(l.Bypass)
			}
		}
		l.endBypass()
	}
	if l.InLine == 0 {
		return nil
	}
	return tx.waiting(l.Head)
}

// offer returns the event that the lane would give out next, or nil.
func (tx *tx) offer(l *lane) *record {
	head := tx.head(l)
	if l.Aside == 0 || head != nil && head.Due <= tx.now {
		return head
	}
	aside := tx.first(asideKey(l.key, place{}), asideKey(l.key, lastPlace))
	if head != nil && head.Due <= aside.micros() {
		return head
	}
	return tx.waiting(aside)
}
