// Package inbox delivers the events that a store holds, until the app accepts them.
package inbox

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"caddy-connect-verify/internal/store"
)

// Inbox drains one store.
type Inbox struct {
	Policy
	Store store.Store
	// Wake says that an event may have become due.
	Wake chan struct{}
	// Deliver makes one attempt and reports its result within the policy's
	// timeout. It reports again if the app accepts after that.
	Deliver func(job store.Job, report func(Result))
	// Record makes a settlement last.
	Record func(store.Settlement)
	// Trouble hears why the store gave no jobs.
	Trouble func(error)
}

// Result is how an attempt went.
type Result struct {
	// Attempt is nil if the event no longer routes to its endpoint.
	Attempt    *store.Attempt
	RetryAfter time.Duration
}

// Poke wakes whoever waits on wake, without waiting itself.
func Poke(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// slotPatience is how long a job taken ahead may wait for a worker. Its lease
// has only that much to spare.
const slotPatience = 250 * time.Millisecond

// run is the state of Run.
type run struct {
	*Inbox
	// slots has an entry for each running call.
	slots      chan struct{}
	finished   atomic.Int64
	idle       chan func()
	unrecorded sync.WaitGroup
}

// Run delivers until ctx ends, and returns once the running calls are recorded.
func (in *Inbox) Run(ctx context.Context) {
	r := &run{Inbox: in, slots: make(chan struct{}, in.Workers), idle: make(chan func())}
	defer r.unrecorded.Wait()
	defer close(r.idle)
	for ahead := 0; r.occupy(ctx); {
		// Only this loop fills slots, so those that are free now stay free.
		<-r.slots
		lease, before := store.NewLease(in.Timeout), r.finished.Load()
		jobs, wait := in.take(in.Workers-len(r.slots)+ahead, lease)
		// As many calls are likely to finish during the next take, so it fetches their successors too.
		ahead = min(2*int(r.finished.Load()-before), in.Workers)
		r.start(ctx, jobs, lease)
		if wait > 0 {
			ahead = 0
			select {
			case <-time.After(wait):
			case <-in.Wake:
			case <-ctx.Done():
			}
		}
	}
}

// occupy takes a slot, unless ctx ends first.
func (r *run) occupy(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case r.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// start gives each job a worker, or else puts it back at no cost to it.
func (r *run) start(ctx context.Context, jobs []store.Job, lease store.Lease) {
	ctx, cancel := context.WithTimeout(ctx, slotPatience)
	defer cancel()
	for _, job := range jobs {
		r.unrecorded.Add(1)
		if r.occupy(ctx) {
			dispatch(r.idle, func() { r.attempt(job, lease) })
			continue
		}
		go func() {
			defer r.unrecorded.Done()
			r.record(store.Settlement{Event: job.Event, Owner: lease.Owner, State: store.Waiting})
		}()
	}
}

// take does not stop for a shutdown, which would leave its leases to run out.
func (in *Inbox) take(n int, lease store.Lease) ([]store.Job, time.Duration) {
	jobs, wait, err := in.Store.Take(store.Deadline(), n, lease)
	if err != nil {
		in.Trouble(err)
		if len(jobs) == 0 {
			wait = max(wait, 50*time.Millisecond)
		}
	}
	return jobs, wait
}

// dispatch reuses goroutines, whose stacks have already grown to fit a call.
// It starts another if all are busy, as one may be with a call that timed out.
func dispatch(idle chan func(), work func()) {
	select {
	case idle <- work:
	default:
		go func() {
			for ok := true; ok; work, ok = <-idle {
				work()
			}
		}()
	}
}

func (r *run) attempt(job store.Job, lease store.Lease) {
	var reported atomic.Bool
	r.Deliver(job, func(result Result) {
		if reported.Swap(true) {
			r.settle(job, lease, result)
			return
		}
		// The next call need not wait for this one's fsync.
		<-r.slots
		r.finished.Add(1)
		go func() {
			defer r.unrecorded.Done()
			r.settle(job, lease, result)
		}()
	})
}

func (in *Inbox) settle(job store.Job, lease store.Lease, result Result) {
	settlement := store.Settlement{Event: job.Event, Owner: lease.Owner, Attempt: result.Attempt}
	if result.Attempt == nil {
		settlement.State, settlement.RetryIn = store.Waiting, in.strandedDelay()
	} else {
		settlement.State, settlement.RetryIn = in.Next(job, result)
	}
	in.record(settlement)
}

func (in *Inbox) record(settlement store.Settlement) {
	settlement.Held, settlement.Retention = true, in.Retention
	in.Record(settlement)
	if settlement.State == store.Waiting {
		Poke(in.Wake)
	}
}

// strandedDelay grows with the backlog, so that a large one with no route
// neither spins nor holds up the events that have one.
func (in *Inbox) strandedDelay() time.Duration {
	stats, _ := in.Store.Stats(store.Deadline()) // without the figure, the shortest delay serves
	return min(time.Second+time.Duration(stats.Waiting)*5*time.Millisecond, 10*time.Minute)
}
