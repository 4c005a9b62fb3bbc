package storetest

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/testbed"
)

var a, b = Event("a"), Event("b")

var behaviours = map[string]func(*Subject){
	"an id is in progress, then a duplicate, also after a reopen": func(s *Subject) {
		s.Equal(s.Claim("a", "first"), store.Admitted)
		s.Equal(s.Claim("a", "second"), store.InProgress)
		s.Equal(s.Enqueue(a), store.InProgress)
		s.Equal(must(s.Store.Seen(ctx, a.Key))(s), false)
		s.Settle(a, "first", store.Delivered)
		s.Equal(s.Claim("a", "second"), store.Duplicate)
		s.Reopen()
		s.Equal(s.Enqueue(a), store.Duplicate)
		s.Equal(must(s.Store.Seen(ctx, a.Key))(s), true)
		s.Equal(s.Record("a").Duplicates, 2)
	},
	"a claim that meets itself is still admitted": func(s *Subject) {
		s.Equal(s.Claim("a", "first"), store.Admitted)
		s.Equal(s.Claim("a", "first"), store.Admitted)
	},
	"a failure frees the id, and the log keeps both attempts": func(s *Subject) {
		s.Inline(a, store.Failed)
		s.Equal(s.Record("a").State, store.Failed)
		s.Inline(a, store.Delivered)
		record := s.Record("a")
		s.Equal([]any{record.State, record.Attempts, record.Trace[0].Error, record.Trace[1].Status}, []any{store.Delivered, 2, "broken", 200})
		s.Equal(s.IDs(store.Filter{States: []store.State{store.Failed}}, 10), []string{})
	},
	"a claim given back leaves no entry": func(s *Subject) {
		s.Claim("a", "first")
		testbed.Must(s, s.Store.Settle(ctx, store.Settlement{Event: a, Owner: "first", State: store.Failed}))
		s.Equal(s.Claim("a", "second"), store.Admitted)
		s.Equal(s.IDs(store.Filter{}, 10), []string{})
	},
	"a call that outlived its claim neither frees its successor's nor erases done": func(s *Subject) {
		must(s.Store.Claim(ctx, a.Key, store.Lease{Owner: "slow", Duration: time.Millisecond}))(s)
		testbed.Eventually(s, "the claim runs out", func() bool { return s.Claim("a", "retry") == store.Admitted })
		s.Settle(a, "slow", store.Failed)
		s.Equal(s.Claim("a", "third"), store.InProgress)
		s.Settle(a, "retry", store.Delivered)
		s.Settle(a, "slow", store.Failed)
		s.Equal(s.Claim("a", "third"), store.Duplicate)
		s.Equal(s.Record("a").State, store.Delivered)
	},
	"an acceptance counts even after its claim was lost": func(s *Subject) {
		s.Claim("a", "retry")
		s.Settle(a, "slow", store.Delivered)
		s.Settle(a, "retry", store.Failed)
		s.Equal(s.Claim("a", "third"), store.Duplicate)
		s.Equal(s.Record("a").State, store.Delivered)
	},
	"a settlement sent twice counts once": func(s *Subject) {
		s.Claim("a", "first")
		settlement := store.Settlement{Event: a, Owner: "first", State: store.Delivered, Attempt: attempt(store.Delivered), Retention: time.Hour}
		testbed.Must(s, s.Store.Settle(ctx, settlement))
		testbed.Must(s, s.Store.Settle(ctx, settlement))
		s.Equal(s.Record("a").Attempts, 1)
	},
	"an id is new again after its retention": func(s *Subject) {
		testbed.Must(s, s.Store.Settle(ctx, store.Settlement{Event: a, Owner: "x", State: store.Delivered, Attempt: attempt(store.Delivered), Retention: time.Millisecond}))
		testbed.Eventually(s, "the id has expired", func() bool { return s.Enqueue(a) == store.Admitted })
		s.Equal(s.Counts(), []int{1, 0})
	},
	"of many copies at once, one is admitted": func(s *Subject) {
		var claimed, queued, duplicates atomic.Int32
		var copies sync.WaitGroup
		for range 50 {
			copies.Go(func() {
				if verdict, _ := s.Store.Claim(ctx, a.Key, store.NewLease(time.Hour)); verdict == store.Admitted {
					claimed.Add(1)
				}
				switch verdict, _ := s.Store.Enqueue(ctx, b, Payload("b"), rand.Text(), store.DefaultDurability); verdict {
				case store.Admitted:
					queued.Add(1)
				case store.Duplicate:
					duplicates.Add(1)
				}
			})
		}
		copies.Wait()
		s.Equal([]int32{claimed.Load(), queued.Load(), duplicates.Load()}, []int{1, 1, 49})
	},
	"names keep their ids apart": func(s *Subject) {
		outer, inner := New(s.T, s.open, s.name+":b", 10), New(s.T, s.open, s.name+"}{/../*", 10)
		outer.Inline(Event("c"), store.Delivered)
		s.Inline(Event("b:c"), store.Delivered)
		s.Inline(Event("c"), store.Delivered)
		inner.Inline(Event("c"), store.Delivered)
	},
	"a held event comes back byte for byte after a reopen, and is erased once delivered": func(s *Subject) {
		s.Equal(s.Enqueue(a), store.Admitted)
		s.Reopen()
		s.Equal(s.Enqueue(a), store.Duplicate)
		s.Equal(s.Claim("a", "inline"), store.Duplicate)
		job, owner := s.Await("a", time.Hour)
		s.Equal([]any{job.Event, job.Payload, job.Attempts}, []any{a, Payload("a"), 0})
		again, _ := s.Take(10, time.Hour)
		s.Equal(len(again), 0)
		s.Finish(a, owner, store.Delivered, 0)
		s.Equal([]any{s.Held("a") == nil, s.Counts(), s.Enqueue(a)}, []any{true, []int{0, 0}, store.Duplicate})
	},
	"a failed event waits its turn and blocks no other": func(s *Subject) {
		s.Enqueue(a)
		_, owner := s.Await("a", time.Hour)
		s.Finish(a, owner, store.Waiting, time.Hour)
		s.Enqueue(b)
		jobs, _ := s.Take(10, time.Hour)
		s.Equal([]any{len(jobs), jobs["b"].Event.ID, time.Until(s.Record("a").Due) > time.Minute}, []any{1, "b", true})
		s.Equal(s.Apply(store.Replay, "a"), true)
		job, _ := s.Await("a", time.Hour)
		s.Equal([]int{job.Attempts, job.Round}, []int{1, 0})
	},
	"a lease that runs out passes to another, and its old owner cannot undo that": func(s *Subject) {
		s.Enqueue(a)
		_, slow := s.Await("a", 10*time.Millisecond)
		_, owner := s.Await("a", time.Hour)
		s.Finish(a, slow, store.Dead, 0)
		s.Equal(s.Counts(), []int{1, 0})
		s.Finish(a, owner, store.Delivered, 0)
		s.Finish(a, slow, store.Waiting, 0)
		s.Equal([]any{s.Record("a").State, s.Counts()}, []any{store.Delivered, []int{0, 0}})
	},
	"a replay does not double a running call": func(s *Subject) {
		s.Enqueue(a)
		s.Await("a", time.Hour)
		s.Apply(store.Replay, "a")
		jobs, _ := s.Take(10, time.Hour)
		s.Equal(len(jobs), 0)
	},
	"an event put back unsent costs no attempt": func(s *Subject) {
		s.Enqueue(a)
		_, owner := s.Await("a", time.Hour)
		testbed.Must(s, s.Store.Settle(ctx, store.Settlement{Event: a, Owner: owner, Held: true, State: store.Waiting}))
		job, _ := s.Await("a", time.Hour)
		s.Equal([]int{job.Attempts, job.Round}, []int{0, 0})
	},
	"a dead letter keeps its body until it is dropped, and its id after that": func(s *Subject) {
		s.Enqueue(a)
		_, owner := s.Await("a", time.Hour)
		s.Finish(a, owner, store.Dead, 0)
		s.Reopen()
		jobs, _ := s.Take(10, time.Hour)
		s.Equal([]any{len(jobs), s.Counts(), *s.Held("a"), s.Apply(store.Forget, "a")}, []any{0, []int{0, 1}, Payload("a"), false})
		s.Equal(s.Apply(store.Drop, "a"), true)
		s.Equal([]any{s.Held("a") == nil, s.IDs(store.Filter{}, 10), s.Enqueue(a)}, []any{true, []string{}, store.Duplicate})
		s.Equal(s.Apply(store.Forget, "a"), true)
		s.Equal(s.Enqueue(a), store.Admitted)
	},
	"an event that comes again after forget starts a new entry": func(s *Subject) {
		s.Inline(a, store.Delivered)
		s.Inline(b, store.Delivered)
		s.Apply(store.Forget, "a")
		s.Enqueue(a)
		s.Equal([]any{s.IDs(store.Filter{}, 10), s.Record("a").Attempts}, []any{[]string{"a", "b"}, 0})
		s.Apply(store.Forget, "b")
		s.Inline(b, store.Delivered)
		s.Equal([]any{s.IDs(store.Filter{}, 10), s.Record("b").Attempts, s.Claim("b", "x")}, []any{[]string{"b", "a"}, 1, store.Duplicate})
	},
	"an event dropped in mid-call stays erased": func(s *Subject) {
		s.Enqueue(a)
		_, owner := s.Await("a", time.Hour)
		s.Apply(store.Drop, "a")
		s.Finish(a, owner, store.Waiting, 0)
		s.Finish(a, owner, store.Delivered, 0)
		s.Equal([]any{s.IDs(store.Filter{}, 10), s.Counts()}, []any{[]string{}, []int{0, 0}})
	},
	"a pause holds deliveries, accepts events, and outlasts a reopen": func(s *Subject) {
		testbed.Must(s, s.Store.Pause(ctx, true))
		s.Equal(s.Enqueue(a), store.Admitted)
		s.Reopen()
		jobs, _ := s.Take(10, time.Hour)
		stats := must(s.Store.Stats(ctx))(s)
		s.Equal([]any{len(jobs), stats.Paused, stats.Oldest > 0}, []any{0, true, true})
		testbed.Must(s, s.Store.Pause(ctx, false))
		s.Await("a", time.Hour)
	},
	"the trace keeps the first attempt and the latest": func(s *Subject) {
		s.Inline(a, store.Failed)
		first := s.Record("a").Trace[0]
		for range store.TraceLimit + 4 {
			s.Inline(a, store.Failed)
		}
		s.Inline(a, store.Delivered)
		record := s.Record("a")
		s.Equal([]any{record.Attempts, len(record.Trace), record.Trace[0], record.Trace[store.TraceLimit-1].Status}, []any{store.TraceLimit + 6, store.TraceLimit, first, 200})
	},
	"the log keeps the latest and all that is held, and ids outlive it": func(s *Subject) {
		const limit, total = 64, 500
		s = New(s.T, s.open, s.name+"-short", limit)
		s.Enqueue(a)
		for i := range total {
			s.Inline(Event(fmt.Sprint(i)), store.States[i%2])
		}
		ids := s.IDs(store.Filter{}, 7)
		if len(ids) <= limit || len(ids) > 2*limit {
			s.Fatalf("the log has %d entries, with a limit of %d", len(ids), limit)
		}
		s.Equal([]string{ids[0], ids[len(ids)-1]}, []string{fmt.Sprint(total - 1), "a"})
		s.Equal(s.IDs(store.Filter{Type: a.Type}, 100), ids)
		s.Equal([]any{s.Record("0").ID, s.Claim("0", "x")}, []any{"", store.Duplicate})
	},
	"events that share an unsigned id are all found by it": func(s *Subject) {
		for _, identity := range []string{"one", "two"} {
			s.Inline(store.Event{Key: store.KeyOf(identity), ID: "shared"}, store.Delivered)
		}
		s.Equal(s.IDs(store.Filter{ID: "shared"}, 1), []string{"shared", "shared"})
	},
	"pages come newest first, and stop at since": func(s *Subject) {
		var want []string
		for i := range 12 {
			want = slices.Insert(want, 0, fmt.Sprint(i))
			s.Inline(Event(want[0]), store.Delivered)
		}
		s.Equal(s.IDs(store.Filter{}, 5), want)
		s.Equal(s.IDs(store.Filter{Since: s.Record("8").Position.Time()}, 2), want[:4])
	},
	"random histories agree with a model": agreesWithModel,
}
