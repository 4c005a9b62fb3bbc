// Package store defines what an endpoint remembers: the ids it has finished,
// the events its inbox holds, and its delivery log. The packages below it are
// the back ends, and storetest is the suite that each must pass.
package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// Format is the version of what the back ends write. Each records it, and
	// refuses a newer one.
	Format = 1
	// LogLimit is how many finished events the delivery log keeps, at least.
	LogLimit = 100_000
	// TraceLimit is how many attempts are kept: the first, and the latest.
	TraceLimit = 20
	// Timeout is the most that a caller should wait for one step. It allows for
	// two of Redis's once-a-second fsyncs: the batch ahead, and the step's own.
	Timeout = 3 * time.Second
)

// Store is one endpoint's memory. Every method is one atomic step, and is safe
// to repeat when its result was lost.
type Store interface {
	// Claim takes an id for one inline call to the app.
	Claim(ctx context.Context, key Key, lease Lease) (Verdict, error)
	// Enqueue takes an id and holds its payload. It gives Admitted or Duplicate
	// only when that is durable. owner tells a repeat of this call from a copy.
	Enqueue(ctx context.Context, event Event, payload Payload, owner string, durability Durability) (Verdict, error)
	// Take leases up to n held events that are due, and says how long to wait
	// for the next: at most PollInterval.
	Take(ctx context.Context, n int, lease Lease) ([]Job, time.Duration, error)
	// Settle ends a claim or a lease and records the result. An acceptance
	// always counts. A failure frees or moves only what its owner still holds.
	Settle(ctx context.Context, settlement Settlement) error
	// Seen reports whether the id is finished or held.
	Seen(ctx context.Context, key Key) (bool, error)

	// Scan returns, in no order, the newest limit positions before the given
	// one in each state's index for facet. It may return more.
	Scan(ctx context.Context, states []State, facet Facet, before Position, limit int) ([]Position, error)
	// Records returns the log entries that exist for keys, in no order.
	Records(ctx context.Context, keys []Key) ([]Record, error)
	// Payload returns a held event's payload, or nil.
	Payload(ctx context.Context, key Key) (*Payload, error)
	// Apply carries out an operator's action, and returns the keys it changed.
	Apply(ctx context.Context, action Action, keys []Key, retention time.Duration) ([]Key, error)
	// Pause stops Take from giving events, or lets it again.
	Pause(ctx context.Context, paused bool) error
	Stats(ctx context.Context) (Stats, error)
	// Check says why Claim would fail now, or Enqueue if given its durability,
	// and warns of settings that could lose ids.
	Check(ctx context.Context, inbox *Durability) (warnings []string, err error)
	Close() error
}

// PollInterval is how soon an idle inbox sees work that another instance left.
const PollInterval = time.Second

// Key stands for an event. As a hash it has a fixed size, and nothing that a
// sender writes can reach the structure of a back end's keys.
type Key [16]byte

// KeyOf returns the key for an event's identity.
func KeyOf(identity string) Key {
	sum := sha256.Sum256([]byte(identity))
	return Key(sum[:])
}

// Lease is a hold on an id that frees itself if its owner dies.
type Lease struct {
	Owner    string
	Duration time.Duration
}

// NewLease returns a lease that outlasts a call of up to timeout, with the
// store's own delay before it.
func NewLease(timeout time.Duration) Lease {
	return Lease{Owner: NewOwner(), Duration: timeout + Timeout + time.Second}
}

var (
	process = rand.Text()[:13]
	owners  atomic.Uint64
)

// NewOwner returns a token that no other call, in any process, has.
func NewOwner() string { return process + strconv.FormatUint(owners.Add(1), 36) }

// Verdict answers a claim or an enqueue.
type Verdict uint8

// The verdicts.
const (
	Admitted Verdict = iota + 1
	Duplicate
	InProgress
)

// Durability is what Redis must confirm before an event counts as held.
type Durability uint8

// The levels, which combine. The embedded store always fsyncs.
const (
	AOF Durability = 1 << iota
	Replica
	// DefaultDurability is AOF, and Replica too where a replica can take over.
	DefaultDurability
)

// Settlement is the result of a call to the app.
type Settlement struct {
	Event Event
	Owner string
	// Held says that the event came from Take, and not from Claim.
	Held bool
	// State is Delivered; or Failed after a claim; or Waiting or Dead after a Take.
	State State
	// Attempt is nil if the app was never called.
	Attempt *Attempt
	// RetryIn is when a Waiting event is next due.
	RetryIn time.Duration
	// Retention is how long a Delivered id is remembered.
	Retention time.Duration
}

// Job is a held event, leased for one attempt.
type Job struct {
	Event   Event
	Payload Payload
	// Attempts counts all earlier calls. Round and Age count only since the
	// event was queued or replayed, which is where backoff starts.
	Attempts, Round int
	Age             time.Duration
}

// Payload is what the inbox holds until the app accepts. Both parts are opaque here.
type Payload struct{ Request, Body []byte }

// Action is what an operator can do to an event.
type Action string

const (
	// Replay makes a dead or waiting event due now.
	Replay Action = "replay"
	// Drop erases an event's payload and log entry. A held id becomes a finished one.
	Drop Action = "drop"
	// Forget makes a finished id new again.
	Forget Action = "forget"
)

// Stats describes the inbox.
type Stats struct {
	Waiting, Dead int
	// Oldest is the age of the oldest waiting event.
	Oldest time.Duration
	Paused bool
}

// Held counts the events whose payloads are kept.
func (s Stats) Held() int { return s.Waiting + s.Dead }

// NewerFormat is the error for a store written by a later release.
func NewerFormat(found string) error {
	return fmt.Errorf("the store has format %s, and this release reads up to %d; run the release that wrote it, or a later one", found, Format)
}
