// Package storetest is the suite that every store must pass.
package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/testbed"
)

// Opener opens a store. One name gives one store's data, however often it is opened.
type Opener func(name string, logLimit int) (store.Store, error)

// Run runs the suite.
func Run(t *testing.T, open Opener) {
	for name, test := range behaviours {
		t.Run(name, func(t *testing.T) { test(New(t, open, rand.Text(), store.LogLimit)) })
	}
}

// Subject is a store under test. Its methods fail the test on any error.
type Subject struct {
	*testing.T
	Store store.Store

	open     Opener
	name     string
	logLimit int
}

var ctx = context.Background()

// New opens a subject, and closes it when the test ends.
func New(t *testing.T, open Opener, name string, logLimit int) *Subject {
	t.Helper()
	s := &Subject{T: t, open: open, name: name, logLimit: logLimit}
	s.Store = must(open(name, logLimit))(s)
	t.Cleanup(func() { testbed.Must(t, s.Store.Close()) })
	return s
}

func must[T any](value T, err error) func(*Subject) T {
	return func(s *Subject) T {
		s.Helper()
		testbed.Must(s, err)
		return value
	}
}

// Reopen closes the store and opens it again.
func (s *Subject) Reopen() {
	s.Helper()
	testbed.Must(s, s.Store.Close())
	s.Store = must(s.open(s.name, s.logLimit))(s)
}

// Equal fails the test unless the two print alike.
func (s *Subject) Equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("got  %v\nwant %v", got, want)
	}
}

// Event is an event with a signed id.
func Event(id string) store.Event {
	return store.Event{Key: store.KeyOf(id), ID: id, Type: "booking.confirmed"}
}

// Payload is the payload that Enqueue stores for an id.
func Payload(id string) store.Payload {
	return store.Payload{Request: []byte("request\x00" + id), Body: []byte("\xff\x00body\r\n" + id)}
}

var attemptClock atomic.Int64

func attempt(state store.State) *store.Attempt {
	a := &store.Attempt{Started: attemptClock.Add(1), Duration: time.Millisecond, Outcome: outcome.UpstreamFailed, Status: 500, Error: "broken"}
	if state == store.Delivered {
		a.Outcome, a.Status, a.Error = outcome.Delivered, 200, ""
	}
	return a
}

// Claim claims an id for an hour.
func (s *Subject) Claim(id, owner string) store.Verdict {
	s.Helper()
	return must(s.Store.Claim(ctx, store.KeyOf(id), store.Lease{Owner: owner, Duration: time.Hour}))(s)
}

// Settle ends a claim.
func (s *Subject) Settle(event store.Event, owner string, state store.State) {
	s.Helper()
	testbed.Must(s, s.Store.Settle(ctx, store.Settlement{Event: event, Owner: owner, State: state, Attempt: attempt(state), Retention: time.Hour}))
}

// Inline claims an event and settles it.
func (s *Subject) Inline(event store.Event, state store.State) {
	s.Helper()
	owner := rand.Text()
	s.Equal(must(s.Store.Claim(ctx, event.Key, store.Lease{Owner: owner, Duration: time.Hour}))(s), store.Admitted)
	s.Settle(event, owner, state)
}

// Enqueue holds an event.
func (s *Subject) Enqueue(event store.Event) store.Verdict {
	s.Helper()
	return must(s.Store.Enqueue(ctx, event, Payload(event.ID), rand.Text(), store.DefaultDurability))(s)
}

// Take leases all that is due now, up to n, and returns it by id with the lease's owner.
func (s *Subject) Take(n int, lease time.Duration) (map[string]store.Job, string) {
	s.Helper()
	taken, owner := make(map[string]store.Job), rand.Text()
	for wait := time.Duration(0); wait == 0 && len(taken) < n; {
		var jobs []store.Job
		var err error
		jobs, wait, err = s.Store.Take(ctx, 1000, store.Lease{Owner: owner, Duration: lease})
		testbed.Must(s, err)
		for _, job := range jobs {
			taken[job.Event.ID] = job
		}
	}
	return taken, owner
}

// Await waits until the id can be taken.
func (s *Subject) Await(id string, lease time.Duration) (job store.Job, owner string) {
	s.Helper()
	testbed.Eventually(s, id+" is due", func() (ok bool) {
		var jobs map[string]store.Job
		jobs, owner = s.Take(1000, lease)
		job, ok = jobs[id]
		return ok
	})
	return job, owner
}

// Finish ends a job's lease.
func (s *Subject) Finish(event store.Event, owner string, state store.State, retryIn time.Duration) {
	s.Helper()
	testbed.Must(s, s.Store.Settle(ctx, store.Settlement{
		Event: event, Owner: owner, Held: true, State: state, Attempt: attempt(state), RetryIn: retryIn, Retention: time.Hour,
	}))
}

// Apply reports whether the action changed the event.
func (s *Subject) Apply(action store.Action, id string) bool {
	s.Helper()
	return len(must(s.Store.Apply(ctx, action, []store.Key{store.KeyOf(id)}, time.Hour))(s)) == 1
}

// Record returns the zero record for an id that is not in the log.
func (s *Subject) Record(id string) store.Record {
	s.Helper()
	return append(must(s.Store.Records(ctx, []store.Key{store.KeyOf(id)}))(s), store.Record{})[0]
}

// Held returns the id's payload, or nil.
func (s *Subject) Held(id string) *store.Payload {
	s.Helper()
	return must(s.Store.Payload(ctx, store.KeyOf(id)))(s)
}

// Counts returns how many events are waiting and dead.
func (s *Subject) Counts() []int {
	s.Helper()
	stats := must(s.Store.Stats(ctx))(s)
	return []int{stats.Waiting, stats.Dead}
}

// IDs lists all that the filter takes, through pages of the given size.
func (s *Subject) IDs(filter store.Filter, pageSize int) (ids []string) {
	s.Helper()
	for before := store.End; before != (store.Position{}); {
		page, next, err := store.List(ctx, s.Store, filter, before, pageSize)
		testbed.Must(s, err)
		if len(page) > pageSize {
			s.Fatalf("a page of %d has %d records", pageSize, len(page))
		}
		for _, record := range page {
			ids = append(ids, record.ID)
		}
		before = next
	}
	return ids
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }
