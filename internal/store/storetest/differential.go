package storetest

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	random "math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/testbed"
)

// Pair is the two stores of a history.
type Pair struct {
	First, Second Opener
	// Clock, if set, is that of both, and the history steps it now and then.
	Clock *Clock
}

// Differential puts two stores through the same seeded histories, and fails at the first answer in which
// they differ. It also checks what must hold of any store. CONNECT_VERIFY_HISTORIES sets how many there are.
func Differential(t *testing.T, newPair func(*testing.T) Pair) {
	seeds, err := strconv.ParseUint(os.Getenv("CONNECT_VERIFY_HISTORIES"), 10, 64)
	if err != nil {
		seeds = 12
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			compare(t, newPair(t), seed)
		})
	}
}

func compare(t *testing.T, pair Pair, seed uint64) {
	name, logLimit := rand.Text(), []int{1000, 1000, 3}[seed%3]
	left, right := newHistory(New(t, pair.First, name, logLimit), seed), newHistory(New(t, pair.Second, name, logLimit), seed)
	// A history's clock goes only one way. If it went forward and back, an id would come back in a store that had yet to delete it.
	direction := []time.Duration{1, 1, -1, 1, -1}[seed%5]
	var story []string
	for i := range 250 {
		if pair.Clock != nil && i%40 == 39 {
			left.finishRunning()
			right.finishRunning()
			by := direction * time.Duration(i/3) * time.Minute
			pair.Clock.Step(by)
			story = append(story, fmt.Sprint("step the clock by ", by))
		}
		got, want := left.step(), right.step()
		story = append(story, want)
		if got != want {
			t.Fatalf("after\n%s\nthe first store gave\n%s", strings.Join(story[max(0, len(story)-60):], "\n"), got)
		}
	}
	left.drain(pair.Clock.Now())
	right.drain(pair.Clock.Now())
}

// history is one store's run. All its choices come from the seed and the store's answers.
type history struct {
	*Subject
	random  *random.Rand
	events  []store.Event
	targets []store.Target
	// jobs and claims are running. lapsed are jobs whose leases have run out.
	jobs, lapsed []Taken
	claims       []store.Settlement
	// later grows, so that no two events are due in the same millisecond.
	later time.Duration
}

// newHistory starts a history. The seed also decides whether it keeps payloads, and whether it has named targets.
func newHistory(s *Subject, seed uint64) *history {
	h := &history{Subject: s, random: random.New(random.NewPCG(seed, 1)), later: time.Hour, targets: []store.Target{store.DefaultTarget}}
	if seed%2 == 1 {
		s.Retention.Payloads = time.Hour
	}
	if seed%4 >= 2 {
		h.targets = append(h.targets, billing, crm)
	}
	for i := range 24 {
		id, workspace, micros := fmt.Sprint("e", i), fmt.Sprint("w", h.random.IntN(3)), h.random.Int64N(8)
		if i == 0 {
			id = LargeID
		}
		ordered, grouped := Ordered(id, workspace, micros), Grouped(id, workspace, micros)
		event := pick(h, Event(id), ordered, ordered, grouped, grouped)
		event.Order.Final = event.Order.Group != "" && h.random.IntN(6) == 0
		h.events = append(h.events, typed(event, fmt.Sprint("t", h.random.IntN(2))))
	}
	return h
}

func pick[T any](h *history, from ...T) T { return from[h.random.IntN(len(from))] }

func remove[T any](h *history, from *[]T) T {
	i := h.random.IntN(len(*from))
	chosen := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return chosen
}

// step does one thing, and describes it with the store's answer.
func (h *history) step() string {
	event, at := pick(h, h.events...), h.At(pick(h, h.targets...))
	switch n := h.random.IntN(100); {
	case n < 24:
		routes := h.routes()
		return fmt.Sprint("enqueue ", describe(event), routes, ": ", h.Route(event, routes...))
	case n < 27:
		h.Ignore(event)
		return "ignore " + event.ID
	case n < 32:
		return h.claim(event)
	case n < 40 && len(h.claims) > 0:
		claim := remove(h, &h.claims)
		h.Settle(claim.Event, claim.Owner, claim.Transition)
		return fmt.Sprint("settle ", claim.Event.ID, " ", claim.Transition)
	case n < 54:
		return h.take(at)
	case n < 55:
		return h.letLeasesRunOut(at)
	case n < 57 && len(h.lapsed) > 0:
		return h.conclude(&h.lapsed)
	case n < 78 && len(h.jobs) > 0:
		return h.conclude(&h.jobs)
	case n < 91:
		return h.act(at, event)
	case n < 95:
		return h.pause(at)
	case n < 96 && len(h.jobs)+len(h.claims) == 0:
		h.Reopen()
	}
	return h.look()
}

func describe(event store.Event) string {
	return fmt.Sprint([]any{event.ID, event.Target, event.Type, event.Workspace, event.Order.Time, event.Order.Group, event.Order.Final})
}

func (h *history) routes() (routes []store.Route) {
	quarantine := pick(h, "", "", "", "", "", "", "", "", "", "it breaks the schema")
	for _, i := range h.random.Perm(len(h.targets))[:1+h.random.IntN(len(h.targets))] {
		route := store.Route{Target: h.targets[i], Quarantine: quarantine, TakesOlder: h.targets[i] == crm}
		if h.targets[i] == billing && h.random.IntN(10) == 0 {
			route.Quarantine = "its match failed"
		}
		routes = append(routes, route)
	}
	return routes
}

func (h *history) act(at *Subject, event store.Event) string {
	action := pick(h, store.Hurry, store.Hurry, store.Replay, store.Replay, store.Drop, store.Forget, store.Copy, store.Relabel)
	change := store.Change{Action: action, States: store.States, Force: h.random.IntN(4) == 0, Routes: To(pick(h, h.targets...))}
	change.Labels = map[store.Key]store.Labels{event.Key.For(at.Target): {Workspace: pick(h, "", "w0", "w1"), Subtype: pick(h, "", "s")}}
	return fmt.Sprint(action, " ", change.Force, " ", event.ID, " at ", at.Target, change.Routes, ": ", at.Change(change, event.ID))
}

func (h *history) pause(at *Subject) string {
	workspace, paused := pick(h, "", "w0", "w1", "target"), h.random.IntN(3) == 0
	if workspace == "target" {
		testbed.Must(h, h.Store.PauseTarget(ctx, at.Target, paused))
	} else {
		h.Pause(workspace, paused)
	}
	return fmt.Sprint("pause ", workspace, " ", at.Target, " ", paused)
}

func (h *history) claim(event store.Event) string {
	owner := rand.Text()
	verdict := h.Claim(event, owner)
	switch verdict {
	case store.Admitted:
		h.claims = append(h.claims, store.Settlement{Event: event, Owner: owner, Transition: pick(h, store.Accept, store.Release)})
	case store.Outdated:
		h.Settle(event, owner, store.Withhold)
	}
	return fmt.Sprint("claim ", describe(event), ": ", verdict)
}

// take leases all that some limits allow. Which lanes a limit lets through would depend on the
// clock, so each limit is either nothing or ample, and the batches are small in place of that.
func (h *history) take(at *Subject) string {
	limits := Everything()
	limits.Jobs, limits.Down = pick(h, 1, 2, 1000), pick(h, nil, nil, []string{"t0"})
	limits.Retries, limits.Large = pick(h, 0, 1000, 1000), pick(h, 0, 1000, 1000)
	limits.Types = pick(h, nil, nil, map[string]int{"t1": 0})
	text := fmt.Sprint("take ", []any{at.Target, limits.Jobs, limits.Down, limits.Retries, limits.Large, limits.Types}, ":")
	for _, job := range at.TakeAll(limits) {
		if slices.ContainsFunc(h.jobs, func(other Taken) bool { return other.Event.Lane() == job.Event.Lane() }) {
			h.Fatalf("%s was given while its lane had a job", job.Event.ID)
		}
		h.jobs = append(h.jobs, job)
		next, payload := "", job.Payload
		if job.Next != nil {
			next = job.Next.ID
		}
		if job.Size > store.LargePayload {
			payload = at.Stored(job.Event.ID)
		}
		h.Equal(crc32.ChecksumIEEE(payload.Body), crc32.ChecksumIEEE(Payload(job.Event.ID).Body))
		text += fmt.Sprint(" ", []any{job.Event.ID, job.Attempts, job.Round,
			job.Spent, job.Blame, job.Aside, next, job.Late, job.Newer, job.Resent})
	}
	return text
}

// letLeasesRunOut leases what is due for a moment, and waits until that has passed.
func (h *history) letLeasesRunOut(at *Subject) string {
	for _, job := range at.Take() {
		h.Conclude(job, store.Result{Transition: store.Retry})
	}
	want := Everything()
	want.Lease.Duration = time.Millisecond
	taken := at.TakeWithin(want)
	slices.SortFunc(taken, func(a, b Taken) int { return strings.Compare(a.Event.ID, b.Event.ID) })
	for _, job := range taken {
		time.Sleep(job.LeaseFor(want.Lease.Duration))
	}
	time.Sleep(2 * want.Lease.Duration)
	// One store frees lanes in the background, and the other only when asked.
	must(h.Store.Exchange(ctx, nil, store.Want{Target: at.Target, Lease: store.NewLease(time.Hour)}, h.Retention))(h.Subject)
	h.lapsed = append(h.lapsed, taken...)
	return fmt.Sprint("lapse ", at.Target, IDsOf(taken))
}

// conclude records the results of up to three of a target's jobs in one step.
func (h *history) conclude(from *[]Taken) string {
	text, target := "conclude", pick(h, *from...).Event.Target
	var results []store.Result
	for n := 1 + h.random.IntN(3); n > 0; n-- {
		i := slices.IndexFunc(*from, func(job Taken) bool { return job.Event.Target == target })
		if i < 0 {
			break
		}
		result := h.resultFor((*from)[i])
		*from = slices.Delete(*from, i, i+1)
		results = append(results, result)
		text += fmt.Sprint(" ", []any{result.Event.ID, target, result.Transition, result.RetryIn})
	}
	must(h.Store.Exchange(ctx, results, store.Want{Target: target, Lease: store.NewLease(time.Hour)}, h.Retention))(h.Subject)
	return text
}

func (h *history) resultFor(job Taken) store.Result {
	h.later += time.Minute
	result := store.Result{
		Event: job.Event, Owner: job.Owner,
		Transition: pick(h, store.Accept, store.Accept, store.Retry, store.Retry, store.StepAside, store.Bypass, store.GiveUp),
		RetryIn:    pick(h, 0, h.later), Round: h.random.IntN(2), Spent: time.Second, Stall: time.Second,
		Blame: pick(h, store.Blameless, store.Blameless, store.Suspect, store.AtFault),
	}
	switch {
	case job.Newer != "":
		result.Transition, result.Newer = store.Withhold, job.Newer
	case result.Transition == store.Bypass && job.Next == nil:
		result.Transition = store.Retry
	case result.Transition == store.Bypass:
		result.Next = job.Next.Key
	}
	if job.Aside || result.Transition == store.StepAside {
		// Which of two that are both due now comes first would depend on the clock.
		result.RetryIn = h.later
	}
	result.Attempt = Attempt(result.Transition)
	return result
}

// look describes the whole store, and checks its counts against its log.
func (h *history) look() string {
	text, counts, kept := "look:", make(map[store.State]int), 0
	for _, r := range h.List(store.Filter{}, 1+h.random.IntN(9)) {
		counts[r.State]++
		if r.Size > 0 && !r.State.Undelivered() {
			kept++
		}
		h.Equal(h.At(r.Target).Stored(r.ID) != nil, r.Size > 0)
		text += fmt.Sprint("\n\t", describe(r.Event), r.Subtype,
			[]any{r.State, r.Duplicates, r.Attempts, r.Size, r.Quarantine, r.Newer, h.LaneStatus(r.Event)})
	}
	stats := h.Stats()
	h.Equal([]int{stats.Waiting, stats.Dead, stats.Kept}, []int{counts[store.Waiting], counts[store.Dead], kept})
	return fmt.Sprint(text, "\n\t", h.IDs(store.Filter{Workspace: "w0"}, 3), stats.Paused, stats.PausedWorkspaces)
}

func (h *history) finishRunning() {
	for _, job := range h.jobs {
		h.Finish(job, store.Accept, 0)
	}
	for _, claim := range h.claims {
		h.Settle(claim.Event, claim.Owner, claim.Transition)
	}
	h.jobs, h.claims = nil, nil
}

// drain checks that the history has stranded nothing.
func (h *history) drain(now time.Time) {
	h.finishRunning()
	for _, workspace := range []string{"", "w0", "w1"} {
		h.Pause(workspace, false)
	}
	for _, target := range h.targets {
		at := h.At(target)
		testbed.Must(h, h.Store.PauseTarget(ctx, target, false))
		for _, event := range h.events {
			if at.Record(event.ID).Due.After(now.Add(30 * time.Second)) {
				at.Apply(store.Hurry, event.ID)
			}
		}
		at.Drain()
	}
	h.Equal(h.Stats().Waiting, 0)
}
