package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// The first byte of a database key says what it holds. Only ids are in random
// order. The rest grows in arrival order, so compaction rarely has to move it.
const (
	idSpace      = 'i' // key: its idEntry
	recordSpace  = 'l' // position: the record
	payloadSpace = 'p' // position: the payload
	queueSpace   = 'q' // due time, key: nothing
	indexSpace   = 'x' // state, facet, position: under the zero facet, the event's facets
)

var (
	formatKey  = []byte("format")
	summaryKey = []byte("summary")
)

// splitBySpace ends each table where its key space does, or every flush would
// overlap, and rewrite, all the payloads.
func splitBySpace(start []byte) (pebble.SpanPolicy, []byte, error) {
	return pebble.SpanPolicy{}, []byte{start[0] + 1}, nil
}

// idEntry has two times in unix microseconds. The zero entry is an unknown id.
type idEntry struct {
	// expiry is when the id is new again.
	expiry int64
	// first leads to its record, which may have left the log.
	first int64
}

// whileHeld is the expiry of an id whose event is in the inbox.
const whileHeld = math.MaxInt64

func (id idEntry) encode() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(id.expiry)), uint64(id.first))
}

func decodeID(value []byte) idEntry {
	return idEntry{int64(binary.BigEndian.Uint64(value)), int64(binary.BigEndian.Uint64(value[8:]))}
}

type summary struct {
	// Count is indexed by state.
	Count  [store.Dead + 1]int `cbor:"1,keyasint"`
	Paused bool                `cbor:"2,keyasint"`
	IDs    int                 `cbor:"3,keyasint"`
}

// record is a log entry. Its times are unix microseconds.
type record struct {
	Event      store.Event     `cbor:"1,keyasint"`
	State      store.State     `cbor:"2,keyasint"`
	First      int64           `cbor:"3,keyasint"`
	Duplicates int             `cbor:"4,keyasint,omitempty"`
	Attempts   int             `cbor:"5,keyasint,omitempty"`
	Trace      []store.Attempt `cbor:"6,keyasint,omitempty"`
	// The rest matter while the event is held.
	Round       int    `cbor:"7,keyasint,omitempty"`
	RoundStart  int64  `cbor:"8,keyasint,omitempty"`
	Due         int64  `cbor:"9,keyasint,omitempty"`
	PayloadSize uint32 `cbor:"10,keyasint,omitempty"`

	// expiry is its id's, and stored is the id's entry as it was read.
	expiry int64
	stored idEntry
}

func (r *record) position() store.Position { return store.PositionOf(r.First, r.Event.Key) }
func (r *record) slot() store.Position     { return store.PositionOf(r.Due, r.Event.Key) }

func idKey(key store.Key) []byte          { return slices.Concat([]byte{idSpace}, key[:]) }
func recordKey(at store.Position) []byte  { return slices.Concat([]byte{recordSpace}, at[:]) }
func payloadKey(at store.Position) []byte { return slices.Concat([]byte{payloadSpace}, at[:]) }
func queueKey(slot store.Position) []byte { return slices.Concat([]byte{queueSpace}, slot[:]) }

func indexKey(state store.State, facet store.Facet, at store.Position) []byte {
	return slices.Concat([]byte{indexSpace, byte(state)}, facet[:], at[:])
}

// positionIn returns the position that ends an index or queue key.
func positionIn(key []byte) store.Position {
	return store.Position(key[len(key)-len(store.Position{}):])
}

// get returns a copy of the value, or nil if there is none.
func get(r pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return bytes.Clone(value), closer.Close()
}

// getDecoded leaves into as it is if there is no value.
func getDecoded(r pebble.Reader, key []byte, into any) error {
	value, err := get(r, key)
	if value == nil {
		return err
	}
	return store.Decode(value, into)
}

func getID(r pebble.Reader, key store.Key) (idEntry, error) {
	value, err := get(r, idKey(key))
	if value == nil {
		return idEntry{}, err
	}
	return decodeID(value), nil
}

// getRecord returns a record with no state if the log has no entry for key.
func getRecord(r pebble.Reader, key store.Key) (*record, error) {
	id, err := getID(r, key)
	rec := &record{First: id.first, expiry: id.expiry, stored: id}
	if id.first != 0 {
		err = getDecoded(r, recordKey(store.PositionOf(id.first, key)), rec)
	}
	rec.Event.Key = key
	return rec, err
}

// A payload is stored as the length of its request, the request, and the body.
const payloadHeader = 4

func getPayload(r pebble.Reader, rec *record) (*store.Payload, error) {
	value, err := get(r, payloadKey(rec.position()))
	if value == nil {
		return nil, err
	}
	split := payloadHeader + binary.BigEndian.Uint32(value)
	return &store.Payload{Request: value[payloadHeader:split], Body: value[split:]}, nil
}

// each calls visit for the keys in [lower, upper) until it returns false.
func each(r pebble.Reader, lower, upper []byte, backward bool, visit func(key, value []byte) bool) error {
	iter, err := r.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	start, step := iter.First, iter.Next
	if backward {
		start, step = iter.Last, iter.Prev
	}
	for ok := start(); ok && visit(iter.Key(), iter.Value()); {
		ok = step()
	}
	return iter.Close()
}
