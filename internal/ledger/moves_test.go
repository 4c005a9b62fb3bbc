package ledger

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

func (r *rig) places() (places []string) {
	r.look(func(view View) {
		for _, s := range view.Others {
			places = append(places, s.Place)
		}
		for _, s := range view.Stranded {
			places = append(places, fmt.Sprint(s))
		}
	})
	return places
}

// falter makes each of the servers silent now and then, but never for long enough to be gone.
func falter(random *rand.Rand, servers ...*server) {
	at := time.Duration(0)
	for range 10 {
		s := servers[random.IntN(len(servers))]
		at += time.Duration(1+random.IntN(300)) * time.Millisecond
		time.AfterFunc(at, func() { s.silent.Store(true) })
		at += time.Duration(1+random.IntN(1000)) * time.Millisecond
		time.AfterFunc(at, func() { s.silent.Store(false) })
	}
}

func TestAMoveOntoACopyDeliversEachEventOnceAndInOrder(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				r.callTime = 100 * time.Millisecond
				a, copied := r.load(r.config("first@one")), r.server("two", "a")
				release := a.ledger.inboxes.Hold()
				var want []string
				add := func(n int, toCopy bool) {
					for range n {
						e := storetest.Ordered(fmt.Sprint(len(want)+100), fmt.Sprint(len(want)%3), int64(len(want)+1))
						want = append(want, e.ID)
						r.enqueue(a, e)
						if toCopy {
							_, err := copied.Enqueue(context.Background(), storetest.Arrival(e))
							testbed.Must(r, err)
						}
					}
				}
				add(30, true)
				// The old store takes and delivers events after the copy was made.
				add(random.IntN(10), false)
				release()
				time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
				a = r.load(r.config("first@two"))
				if seed >= 8 {
					falter(random, r.server("one", "a"), copied)
				}
				add(10, false)
				// The sender repeats some events.
				for _, i := range random.Perm(len(want))[:10] {
					r.enqueue(a, storetest.Ordered(want[i], fmt.Sprint(i%3), int64(i+1)))
				}
				time.Sleep(2 * time.Minute)
				calls := r.delivered()
				r.equal(slices.Sorted(slices.Values(calls)), want)
				for i, id := range want[3:] {
					r.equal(slices.Index(calls, id) > slices.Index(calls, want[i]), true)
				}
				stats, err := copied.Stats(context.Background())
				r.equal([]any{stats.Waiting, err}, []any{0, nil})
			})
		})
	}
}

func TestTwoAddressesOfOneRedisAreOneStore(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config("first@one"))
		r.pause("", true)
		r.enqueue(a, event("a"))
		r.load(r.config("first@one/0"))
		r.equal(r.places(), none)
		r.restart()
		r.load(r.config("first@one"))
		r.pause("", false)
		r.equal([]any{r.places(), r.delivered()}, []any{none, "[a]"})
	})
}

func TestAFormerRedisCountsForTheRetentionOrUntilItIsLetGo(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"retention": func(*rig) { time.Sleep(time.Hour) },
		"let go":    func(r *rig) { r.look(func(view View) { r.equal(view.LetGo("redis://one"), true) }) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.inline(r.load(r.config("first@one")), storetest.Grouped("new", "w", 2))
				r.load(r.config("first@two"))
				r.delivered()
				a := r.load(r.config("first@two"))
				r.equal([]any{r.inline(a, event("new")), r.enqueue(a, storetest.Grouped("old", "w", 1))}, []any{store.Duplicate, store.Outdated})
				end(r)
				r.equal(r.places(), none)
			})
		})
	}
}

func TestARedisThatWasLeftWithEventsIsNamedAfterARestart(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config("first@one"))
		r.pause("", true)
		r.enqueue(a, event("a"))
		for range 2 {
			r.restart()
			r.load(r.config("first@two"))
			r.equal(r.places(), "[{redis://one 1 false}]")
		}
		written, err := os.ReadFile(filepath.Join(a.DataDir, "a.stores"))
		r.equal([]any{err, strings.Contains(string(written), "first")}, []any{nil, false})
		r.look(func(view View) { r.equal([]bool{view.LetGo("redis://two"), view.LetGo("redis://one")}, "[false true]") })
		r.restart()
		r.load(r.config("first@three"))
		r.equal(r.places(), none)
	})
}

// orderedBy reads an event's time from the end of its id, and puts all events in one group and lane.
func orderedBy(config Config, lane string) Config {
	config.GroupOf = func(string) string { return "deletion" }
	config.OrderOf = func(e store.Event, _ []byte) store.Order {
		return storetest.Grouped(e.ID, lane, int64(e.ID[len(e.ID)-1]-'0')).Order
	}
	return config
}

func TestAWaitingEventCannotUndoANewerOneAfterOrderByChanges(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(orderedBy(r.config(""), "before"))
		r.pause("before", true)
		r.enqueue(a, storetest.Grouped("older1", "before", 1))
		r.enqueue(a, storetest.Grouped("newest3", "before", 3))
		a = r.load(orderedBy(r.config(""), "after"))
		r.enqueue(a, storetest.Grouped("newer2", "after", 2))
		r.delivered()
		r.pause("before", false)
		r.equal(r.delivered(), "[newer2 newest3]")
	})
}

func TestAnEventThatAnUnorderedOneMayHavePassedIsHeldWithThatCause(t *testing.T) {
	run(t, func(r *rig) {
		a, unordered := r.load(r.config("")), event("cancelled")
		unordered.Workspace = "w"
		r.pause("", true)
		r.enqueue(a, storetest.Grouped("scheduled1", "w", 1))
		r.inline(a, unordered)
		time.Sleep(time.Second)
		r.restart()
		r.load(orderedBy(r.config(""), "w"))
		r.pause("", false)
		r.equal(r.delivered(), none)
		r.look(func(view View) {
			keys := []store.Key{store.KeyOf("scheduled1")}
			held, _ := view.Current.Records(context.Background(), keys)
			r.equal([]any{held[0].State, held[0].Trace[0].Outcome, strings.Contains(held[0].Trace[0].Error, "cancelled")},
				[]any{store.Dead, outcome.Quarantined, true})
			_, err := view.Current.Apply(context.Background(),
				store.Change{Action: store.Replay, States: store.States, Force: true}, keys, a.Retention)
			testbed.Must(r, err)
		})
		r.equal(r.delivered(), "[scheduled1]")
	})
}

func TestANewWorkspaceRuleCoversTheEventsThatAreStored(t *testing.T) {
	run(t, func(r *rig) {
		config := r.config("")
		a := r.load(config)
		r.pause("", true)
		r.enqueue(a, event("held"))
		r.enqueue(a, event("free"))
		config.LabelRule = "the body"
		config.LabelsOf = func(payload store.Payload) store.Labels { return store.Labels{Workspace: string(payload.Body)} }
		r.load(config)
		r.look(func(view View) { testbed.Must(r, view.AwaitLabels(context.Background())) })
		r.pause("held", true)
		r.pause("", false)
		r.equal(r.delivered(), "[free]")
	})
}

type companion struct{ closed *int }

func (c companion) Close() { *c.closed++ }

func TestAllOfAnEndpointIsFreedOnceItHasLeftTheConfigAndHasNoEvents(t *testing.T) {
	run(t, func(r *rig) {
		closed, other := 0, r.config("")
		other.Name = "b"
		r.NewCompanion = func(string) Companion { return companion{&closed} }
		_, release := r.Hold("a")
		a := r.load(r.config(""))
		release()
		r.enqueue(a, event("a"))
		r.delivered()
		r.load(other)
		r.equal(r.names(""), "[b]")
		synctest.Wait()
		r.equal([]int{closed, len(r.all()), len(r.orphans.candidates)}, []int{1, 1, 0})
	})
}
