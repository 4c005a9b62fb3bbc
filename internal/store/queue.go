package store

import (
	"context"
	"time"
)

// Queue is the part of a store that the inbox drains.
//
// Events that share an order key wait in one lane, and a lane gives out one job
// at a time. Its events stand in line by Rank, apart from those that have
// stepped aside. The lane offers the head of the line, unless an event that has
// stepped aside is due sooner and the head is not due yet. After each job the
// lane goes behind the other lanes that are due, so lanes take turns.
type Queue interface {
	// Exchange records results, and then leases the jobs that are due, longest due
	// first, within the limits of want. If the lease's owner already has jobs,
	// because the last answer was lost, it gives those again and no others.
	Exchange(ctx context.Context, results []Result, want Want, policy RetentionPolicy) (Batch, error)
	// Payload returns an event's stored request, or nil if it has none.
	Payload(ctx context.Context, key Key) (*Payload, error)
	// LaneStatuses says where each event stands, or would stand, in its lane.
	LaneStatuses(ctx context.Context, events []Event) ([]LaneStatus, error)
	// Pause stops Exchange from giving a workspace's events, or lets it again.
	// The empty workspace stands for the whole inbox, and is a pause of its own.
	Pause(ctx context.Context, workspace string, paused bool) error
	// PauseTarget is Pause for one target. It is a pause of its own too.
	PauseTarget(ctx context.Context, target Target, paused bool) error
	Stats(ctx context.Context) (Stats, error)
}

const (
	// LargePayload is the size above which a job comes without its payload, and its lease is longer by its TransferTime.
	LargePayload = 128 << 10
	// BatchBytes is the size of payloads at which a batch takes no more jobs.
	BatchBytes = 1 << 20
	// Lookahead is how many events in line are searched for a job's Next.
	Lookahead = 100
	// RateHorizon is how far ahead of their calls the jobs of a target with a rate are given out.
	RateHorizon = 250 * time.Millisecond
	// ProbedQueues is how many queues a probe of any type looks at.
	ProbedQueues = 32
	// Idle is the wait that a batch gives when nothing is scheduled.
	Idle = time.Hour
)

// Want limits a batch of one target's jobs.
type Want struct {
	Target Target
	Lease  Lease
	// Jobs is the most in all. Of those, at most Retries have failed before, and at most Large are large.
	Jobs, Retries, Large int
	// PerType is the most of each type that is not in Types.
	PerType int
	Types   map[string]int
	// Down lists the types that are in an outage. Only those of their jobs that are probes lead to calls.
	Down []string
	// Probes come first, and each gives one job at most.
	Probes []Probe
	// Interval spaces the calls of the whole fleet. With zero there is no rate.
	Interval time.Duration
}

// Probe asks for the lane that became due last, among those whose events have not failed.
type Probe struct {
	// Type is the one to probe, whatever the limits on it. With AnyType, the probe is of any type within its limits.
	Type    string
	AnyType bool
	// OrFailed takes the lane that has been due longest, if all have failed.
	OrFailed bool
}

// Batch is what Exchange gives.
type Batch struct {
	Jobs []Job
	// Wait is how long it is until another lane is due, the rate allows more, or a lease runs out. It is zero if
	// Want.Jobs or BatchBytes left some behind. Lanes that only the other limits left behind do not count.
	Wait time.Duration
}

// Job is a waiting event, leased for one attempt.
type Job struct {
	Event Event
	// Payload is nil if Size is above LargePayload, or if the store has lost it.
	Payload *Payload
	Size    int
	// Attempts counts all earlier calls.
	Attempts int
	// Round and Spent are the sums of the results' since the event was queued or replayed.
	Round int
	Spent time.Duration
	// Overdue is how long ago its lane became due.
	Overdue time.Duration
	// StartIn is how long its call must wait for the rate.
	StartIn time.Duration
	// Probe says that one of the Want's probes gave it.
	Probe bool
	// Blame is the worst of the results' since the event was queued or replayed. A Suspect became one this long ago.
	Blame     Blame
	Suspected time.Duration
	// Lease is filled in by the inbox.
	Lease Lease

	// Aside says that it has stepped out of line.
	Aside bool
	// Next is the first event behind it in line whose type is not down, or nil. It is set only while some type is down, or once the lane has stalled.
	Next *Event
	// Stalled is the larger of two sums of the results' Stall: this event's own,
	// and that of the whole lane since Next joined the line.
	Stalled time.Duration

	// Late says that the app has accepted an event of this lane that ranks after this one.
	Late bool
	// Newer is the id of the accepted event that supersedes this one, unless its replay was forced.
	Newer string
	// Resent says that it had been finished, and an operator replayed it.
	Resent bool
	Forced bool
}

// Failed reports whether a call for the job has failed since it was queued or replayed.
func (j *Job) Failed() bool { return j.Round > 0 || j.Blame != Blameless }

// LeaseFor is how long the job's lease lasts, if this was asked for.
func (j *Job) LeaseFor(asked time.Duration) time.Duration {
	if j.Size > LargePayload {
		return asked + j.StartIn + TransferTime(j.Size)
	}
	return asked + j.StartIn
}

// Blame says whether an event is the cause of its own failures. The values are stored.
type Blame uint8

// The degrees of blame.
const (
	Blameless Blame = iota
	// Suspect is an event that has failed in a way that the app's own trouble would explain.
	Suspect
	// AtFault is a suspect that failed again, though the app had accepted another event meanwhile.
	AtFault
)

// Result ends a job's lease, even if the event was dropped meanwhile. Such an event stays erased.
type Result struct {
	Event Event
	Owner string
	// Transition is any but Release.
	Transition Transition
	// Attempt is nil if the app was not called.
	Attempt *Attempt
	// Newer is the id of the event for which this one is withheld.
	Newer string

	// RetryIn is when an event that goes on waiting is next due.
	RetryIn time.Duration
	// Round and Spent are added to the job's.
	Round int
	Spent time.Duration
	// Stall is the time for which the event has held up its line, or will until it is next due.
	Stall time.Duration
	Blame Blame
	// Next is the key of the job's Next, for Bypass.
	Next Key
}

// LaneStatus is an event's place in its lane.
type LaneStatus struct {
	// Seen says that a copy of the event would be a duplicate.
	Seen bool
	// State is that of this very delivery while its own id is seen. It is Delivered if the log no longer says.
	State State
	// Running says that it is claimed or leased, and Aside that it has stepped out of line.
	Running, Aside bool
	// Behind is the id of the head of the line, if that ranks before this event.
	Behind string
	// Late is as in a Job.
	Late bool
	// Newer is the id of an event that would supersede this one on arrival or replay, since some target
	// has accepted it. NewerAtTarget is one that its own target has accepted, which also counts while it waits.
	Newer, NewerAtTarget string
}

// Backlog describes the events that the inbox holds.
type Backlog struct {
	Waiting, Dead int
	// Oldest is the longest that any waiting event has waited, since it arrived or was last replayed.
	Oldest time.Duration
	Paused bool
}

// Undelivered counts the events that were acknowledged and have yet to reach the app.
func (b Backlog) Undelivered() int { return b.Waiting + b.Dead }

// Stats describes the inbox. Its Backlog sums those of the targets, and is Paused if the whole inbox is.
type Stats struct {
	Backlog
	// Targets has each target that the store has known, with only the pause that is its own.
	Targets map[Target]Backlog
	// Kept counts the finished deliveries that still have their payloads.
	Kept int
	// PausedWorkspaces is sorted.
	PausedWorkspaces []string
	// Fill is how much of the disk, or of Redis's maxmemory, is in use, from 0 to 1. It is 0 if there is no limit.
	Fill float64
}

// AddTarget adds to a target's figures, and to the sums.
func (s *Stats) AddTarget(target Target, more Backlog) {
	if s.Targets == nil {
		s.Targets = make(map[Target]Backlog)
	}
	own := s.Targets[target].plus(more)
	own.Paused = own.Paused || more.Paused
	s.Targets[target] = own
	s.Backlog = s.plus(more)
}

func (b Backlog) plus(more Backlog) Backlog {
	return Backlog{Waiting: b.Waiting + more.Waiting, Dead: b.Dead + more.Dead, Oldest: max(b.Oldest, more.Oldest), Paused: b.Paused}
}
