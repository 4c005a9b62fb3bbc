package ledger

import (
	"context"
	"errors"
	"time"

	"caddy-connect-verify/internal/inbox"
	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
)

// askAgain is how soon a job is looked at again when something outside its store holds it up.
const askAgain = 500 * time.Millisecond

func later() *store.Result { return &store.Result{Transition: store.Retry, RetryIn: askAgain} }

func withhold(newer string) *store.Result {
	return &store.Result{Transition: store.Withhold, Newer: newer}
}

// Vet implements inbox.Queue. Every job passes it before its call.
func (h *storeHandle) Vet(job *store.Job) (instead *store.Result, done func()) {
	if instead := h.vetAgainstOthers(job); instead != nil {
		return instead, func() {}
	}
	a := h.ledger.active.Load()
	if a == nil || job.Forced || job.Event.Order.Final || a.GroupOf(job.Event.Type) == "" {
		return nil, func() {}
	}
	return a.vetAgainstPresentOrder(h, job)
}

// vetAgainstOthers keeps the endpoint's other stores from doubling an event or breaking its order. Any of them may be a copy of this one.
func (h *storeHandle) vetAgainstOthers(job *store.Job) *store.Result {
	answers, complete := h.ledger.askOthers(h, job.Event)
	if !complete {
		return later()
	}
	for _, there := range answers {
		switch {
		case there.State == store.Waiting && there.handle.precedes(h) && there.Aside:
			return &store.Result{Transition: store.StepAside, RetryIn: askAgain}
		case there.State == store.Waiting && there.handle.precedes(h):
			return later()
		case there.State == store.Delivered && !job.Resent:
			return &store.Result{Transition: store.Accept}
		case there.NewerAtTarget != "" && !job.Forced:
			return withhold(there.NewerAtTarget)
		case there.Behind != "" && !job.Aside && there.State != store.Waiting:
			return later()
		}
		job.Late = job.Late || there.Late
	}
	return nil
}

// vetAgainstPresentOrder is for an event of a latest_wins group. It may have been stored under other
// rules than the present ones, and its own lane then does not know of the newer events of its group.
func (a *Attachment) vetAgainstPresentOrder(h *storeHandle, job *store.Job) (instead *store.Result, done func()) {
	done = func() {}
	present := job.Event
	present.Order = a.OrderOf(job.Event, job.Payload.Body)
	if present.Order.Group == "" || present.Order.Time == 0 || present.Order.Final {
		return nil, done
	}
	instead, err := a.vetAgainstLog(h, present)
	stored := job.Event.Order
	switch {
	case instead != nil || err != nil:
	case present.Order.Lane != stored.Lane:
		instead, done, err = a.borrowLane(h, present, job.Lease)
	case present.Order.Group != stored.Group || present.Order.Time != stored.Time:
		var statuses []store.LaneStatus
		statuses, err = h.LaneStatuses(a.deadline(), []store.Event{present})
		if err == nil && statuses[0].NewerAtTarget != "" {
			instead = withhold(statuses[0].NewerAtTarget)
		}
	}
	if err != nil {
		a.OnError(err)
		return later(), done
	}
	return instead, done
}

// borrowLane holds an event's group in the lane that it would have now, as an inline call does, until done is called.
func (a *Attachment) borrowLane(h *storeHandle, event store.Event, lease store.Lease) (instead *store.Result, done func(), _ error) {
	standIn := store.Event{Key: store.KeyOf("\x00borrowed" + string(event.Key[:])), Order: event.Order}.For(event.Target)
	admission, err := h.Claim(a.deadline(), standIn, lease)
	done = func() {
		// If this fails, the hold runs out by itself.
		_ = h.Settle(a.deadline(), store.Settlement{Event: standIn, Owner: lease.Owner, Transition: store.Release}, a.Retention)
	}
	switch admission.Verdict {
	case store.Admitted:
	case store.Outdated:
		instead = withhold(admission.Newer)
	default:
		instead = later()
	}
	return instead, done, err
}

// vetAgainstLog looks for an event of the same group and workspace that the app accepted when there was no order to
// place it by. Only an event from before this process can have been passed so, as under a release that kept no order.
func (a *Attachment) vetAgainstLog(h *storeHandle, event store.Event) (*store.Result, error) {
	if event.Workspace == "" || event.Arrived > a.ledger.created.UnixMicro() {
		return nil, nil
	}
	// What arrived before this event was made cannot be newer.
	filter := store.Filter{
		Workspace: event.Workspace, Since: time.UnixMicro(event.Order.Time),
		States: []store.State{store.Delivered}, Targets: []store.Target{event.Target},
	}
	var rival string
	errFound := errors.New("found")
	err := store.Walk(a.deadline(), h, filter, func(page []store.Record) error {
		for _, record := range page {
			if !record.Ordered() && a.GroupOf(record.Type) == event.Order.Group {
				rival = record.ID
				return errFound
			}
		}
		return nil
	})
	if rival == "" {
		return nil, err
	}
	cause := "the app has accepted " + rival + ", which sets the same state and may be newer; " +
		"if this event is the newer one, replay it with --force, and otherwise drop it"
	return &store.Result{Transition: store.GiveUp, Attempt: inbox.NoCall(outcome.Quarantined, cause)}, nil
}

func (a *Attachment) deadline() context.Context { return a.ledger.registry.deadlines.Next() }
