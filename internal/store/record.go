package store

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/fxamacker/cbor/v2"

	"caddy-connect-verify/internal/outcome"
)

// State is where an event stands. The values are stored.
type State uint8

// The states.
const (
	Delivered State = iota + 1
	Failed
	Waiting
	Dead
)

// States lists them all.
var States = []State{Delivered, Failed, Waiting, Dead}

func (s State) String() string { return [...]string{"", "delivered", "failed", "waiting", "dead"}[s] }

// Held reports whether the inbox keeps the payload of an event in this state.
func (s State) Held() bool { return s == Waiting || s == Dead }

// Event is what the log shows of an event.
type Event struct {
	Key       Key    `cbor:"-"`
	ID        string `cbor:"1,keyasint"`
	Type      string `cbor:"2,keyasint,omitempty"`
	Workspace string `cbor:"3,keyasint,omitempty"`
}

// Attempt is one call to the app.
type Attempt struct {
	// Started is in unix microseconds.
	Started  int64         `cbor:"1,keyasint"`
	Duration time.Duration `cbor:"2,keyasint"`
	Outcome  outcome.Code  `cbor:"3,keyasint"`
	// Status is the app's own, or 0 if it gave none.
	Status int    `cbor:"4,keyasint,omitempty"`
	Error  string `cbor:"5,keyasint,omitempty"`
}

// Record is an event's entry in the delivery log.
type Record struct {
	Event
	State State
	// Position holds the time at which the event was first recorded.
	Position   Position
	Duplicates int
	Attempts   int
	Trace      []Attempt
	// Due is when a waiting event is next tried.
	Due time.Time
}

// Position is an event's place in the log: unix microseconds, then its key.
// Positions sort as bytes.
type Position [24]byte

// End is after every position.
var End = Position{0xff}

// PositionOf returns the position of an event first recorded at micros.
func PositionOf(micros int64, key Key) Position {
	return Position(append(binary.BigEndian.AppendUint64(make([]byte, 0, len(Position{})), uint64(micros)), key[:]...))
}

// Time is when the event was first recorded.
func (p Position) Time() time.Time { return time.UnixMicro(int64(binary.BigEndian.Uint64(p[:]))) }

// Key is the event's key.
func (p Position) Key() Key { return Key(p[8:]) }

// Facet names an index of the log: a short hash of a field and its value. The
// zero facet lists every event.
type Facet [6]byte

func facetOf(field byte, value string) Facet {
	sum := sha256.Sum256(append([]byte{field}, value...))
	return Facet(sum[:])
}

// Facets returns the facets that list the event, joined, with the zero one first.
func (e Event) Facets() []byte {
	facets := make([]byte, len(Facet{}), 3*len(Facet{}))
	add := func(field byte, value string) {
		if value != "" {
			facet := facetOf(field, value)
			facets = append(facets, facet[:]...)
		}
	}
	add('t', e.Type)
	add('w', e.Workspace)
	// A signed id needs no index: it leads straight to the key.
	if KeyOf(e.ID) != e.Key {
		add('i', e.ID)
	}
	return facets
}

// A sender's text need not be UTF-8, and what was stored must always load.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxMapPairs: 1 << 24, MaxArrayElements: 1 << 24}.DecMode()

// Encode returns the stored form of one of the plain structs that the stores keep.
func Encode(value any) []byte {
	encoded, err := cbor.Marshal(value)
	if err != nil {
		panic(err) // only a type that CBOR cannot hold gets here
	}
	return encoded
}

// Decode reverses Encode.
func Decode(encoded []byte, into any) error { return decoding.Unmarshal(encoded, into) }
