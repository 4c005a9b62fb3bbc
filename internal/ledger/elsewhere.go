package ledger

import (
	"cmp"
	"slices"

	"caddy-connect-verify/internal/store"
)

// otherStore is what one of the endpoint's other stores says of an event.
type otherStore struct {
	store.LaneStatus
	handle *storeHandle
}

// askOthers asks each of the endpoint's other stores about an event, unless it is gone. complete says that all of them answered.
func (l *ledger) askOthers(asking *storeHandle, event store.Event) (answers []otherStore, complete bool) {
	complete = true
	for _, h := range *l.stores.Load() {
		if h == asking || !h.used.Load() || h.gone() {
			continue
		}
		status, err := h.laneStatus(event)
		if err != nil {
			complete = false
			continue
		}
		answers = append(answers, otherStore{status, h})
	}
	return answers, complete
}

func (h *storeHandle) laneStatus(event store.Event) (store.LaneStatus, error) {
	open := h.retain()
	if !open {
		return store.LaneStatus{}, errStopped
	}
	defer h.release()
	statuses, err := h.LaneStatuses(h.ledger.registry.deadlines.Next(), []store.Event{event})
	if f := h.former.Load(); f != nil {
		f.noteAnswer(err)
	}
	if err != nil {
		return store.LaneStatus{}, err
	}
	return statuses[0], nil
}

// elsewhere says where an arriving event stands in all the endpoint's other stores together. It does without one that fails
// to answer, since a sender gives up on an endpoint that keeps refusing. If the event is stored, Vet asks again before its call.
func (l *ledger) elsewhere(asking *storeHandle, event store.Event) (all store.LaneStatus) {
	answers, _ := l.askOthers(asking, event)
	for _, one := range answers {
		all = store.LaneStatus{
			Seen: all.Seen || one.Seen, Running: all.Running || one.Running, Late: all.Late || one.Late,
			Behind: cmp.Or(all.Behind, one.Behind), Newer: cmp.Or(all.Newer, one.Newer),
		}
	}
	return all
}

// precedes says which of two stores delivers an event that waits in both. It is the
// older one, since instances that have yet to get the new config know only that.
func (h *storeHandle) precedes(other *storeHandle) bool {
	if h.former.Load() == nil || other.former.Load() == nil {
		return h.former.Load() != nil
	}
	stores := *h.ledger.stores.Load()
	return slices.Index(stores, h) < slices.Index(stores, other)
}
