package storetest

import (
	"fmt"
	"math/rand/v2"
	"time"

	"caddy-connect-verify/internal/store"
)

// modelled is what the store should know of one event.
type modelled struct {
	store.Event
	state           store.State
	remembered, due bool
}

// agreesWithModel runs seeded random steps, and compares every verdict and every filter.
func agreesWithModel(s *Subject) {
	random := rand.New(rand.NewPCG(7, 7))
	events := make([]*modelled, 30)
	for i := range events {
		events[i] = &modelled{Event: Event(fmt.Sprint("e", i))}
		events[i].Type, events[i].Workspace = fmt.Sprint("t", i%3), fmt.Sprint("w", i%4)
	}
	for step := range 600 {
		e := events[random.IntN(len(events))]
		switch random.IntN(7) {
		case 0, 1:
			s.Equal(s.Enqueue(e.Event) == store.Duplicate, e.remembered)
			if !e.remembered {
				e.state, e.remembered, e.due = store.Waiting, true, true
			}
		case 2:
			if !e.remembered {
				e.state = store.States[random.IntN(2)]
				e.remembered = e.state == store.Delivered
				s.Inline(e.Event, e.state)
			}
		case 3:
			deliverDue(s, events, random)
		case 4:
			s.Equal(s.Apply(store.Replay, e.ID), e.state.Held())
			if e.state.Held() {
				e.state, e.due = store.Waiting, true
			}
		case 5:
			s.Equal(s.Apply(store.Drop, e.ID), e.state != 0)
			e.state, e.due = 0, false
		case 6:
			s.Equal(s.Apply(store.Forget, e.ID), e.remembered && !e.state.Held())
			e.remembered = e.state.Held()
		}
		if step%200 == 199 {
			s.Reopen()
		}
		if step%10 == 0 {
			compareFilter(s, events, random)
		}
	}
}

func deliverDue(s *Subject, events []*modelled, random *rand.Rand) {
	jobs, owner := s.Take(len(events), time.Hour)
	for _, e := range events {
		_, taken := jobs[e.ID]
		s.Equal(taken, e.due)
		if taken {
			e.state, e.due = []store.State{store.Delivered, store.Waiting, store.Dead}[random.IntN(3)], false
			s.Finish(e.Event, owner, e.state, time.Hour)
		}
	}
}

func compareFilter(s *Subject, events []*modelled, random *rand.Rand) {
	like := events[random.IntN(len(events))]
	var filter store.Filter
	if random.IntN(2) == 0 {
		filter.States = []store.State{store.States[random.IntN(len(store.States))]}
	}
	if random.IntN(2) == 0 {
		filter.Type = like.Type
	}
	if random.IntN(3) == 0 {
		filter.Workspace = like.Workspace
	}
	if random.IntN(8) == 0 {
		filter.ID = like.ID
	}
	var want []string
	counts := make(map[store.State]int)
	for _, e := range events {
		counts[e.state]++
		s.Equal(s.Held(e.ID) != nil, e.state.Held())
		if e.state != 0 && filter.Matches(store.Record{Event: e.Event, State: e.state}) {
			want = append(want, e.ID)
		}
	}
	s.Equal(sorted(s.IDs(filter, 1+random.IntN(6))), sorted(want))
	s.Equal(s.Counts(), []int{counts[store.Waiting], counts[store.Dead]})
}
