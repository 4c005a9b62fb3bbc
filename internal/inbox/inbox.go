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

// Run delivers until ctx ends, and returns once the running calls are recorded.
func (in *Inbox) Run(ctx context.Context) {
	var unrecorded sync.WaitGroup
	defer unrecorded.Wait()
	// A slot is taken for each running call.
	slots := make(chan struct{}, in.Workers)
	idle := make(chan func())
	defer close(idle)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		if ctx.Err() != nil {
			return
		}
		// Only this loop fills slots, so those that are free now stay free.
		lease := store.NewLease(in.Timeout)
		jobs, wait := in.take(in.Workers-len(slots)+1, lease)
		<-slots
		for _, job := range jobs {
			slots <- struct{}{}
			unrecorded.Add(1)
			dispatch(idle, func() { in.attempt(job, lease, slots, &unrecorded) })
		}
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-in.Wake:
			case <-ctx.Done():
			}
		}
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

func (in *Inbox) attempt(job store.Job, lease store.Lease, slots chan struct{}, unrecorded *sync.WaitGroup) {
	var reported atomic.Bool
	in.Deliver(job, func(result Result) {
		if reported.Swap(true) {
			in.settle(job, lease, result)
			return
		}
		// The next call need not wait for this one's fsync.
		<-slots
		go func() {
			defer unrecorded.Done()
			in.settle(job, lease, result)
		}()
	})
}

func (in *Inbox) settle(job store.Job, lease store.Lease, result Result) {
	settlement := store.Settlement{Event: job.Event, Owner: lease.Owner, Held: true, Attempt: result.Attempt, Retention: in.Retention}
	if result.Attempt == nil {
		settlement.State, settlement.RetryIn = store.Waiting, in.strandedDelay()
	} else {
		settlement.State, settlement.RetryIn = in.Next(job, result)
	}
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
