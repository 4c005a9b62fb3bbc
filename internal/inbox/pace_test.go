package inbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
)

func (r *rig) smallestGap() time.Duration {
	calls, smallest := r.callsWhere(func(call) bool { return true }), time.Hour
	for i := 1; i < len(calls); i++ {
		smallest = min(smallest, calls[i].at.Sub(calls[i-1].at))
	}
	return smallest
}

func TestARateSpacesAllCallsEvenlyAndCostsAnEventNothing(t *testing.T) {
	run(t, func(p *Policy) { p.Interval, p.GiveUpAfter, p.BlockFor = time.Second/5, 10*time.Second, 5*time.Second }, func(r *rig) {
		r.handle(func(job store.Job) reply {
			if job.Event.Type == "flaky" && job.Attempts == 0 {
				return reply{status: http.StatusInternalServerError, after: time.Millisecond}
			}
			return reply{status: http.StatusOK, after: time.Millisecond}
		})
		time.Sleep(time.Minute)
		r.load(slices.Concat(many(150, "a"), many(50, "flaky"), lane("1", "2", "3"))...)
		r.drainsWithin(51 * time.Second)
		r.Equal([]any{len(r.accepted()), r.callCount(), r.smallestGap().Round(time.Millisecond), r.Counts()},
			[]any{203, 253, time.Second / 5, []int{0, 0}})
	})
}

func TestARateHoldsForProbesToo(t *testing.T) {
	run(t, func(p *Policy) { p.Interval = 10 * time.Second }, func(r *rig) {
		r.answer(reply{status: unreachable, after: time.Millisecond})
		r.load(slices.Concat(many(5, "a"), many(5, "b"))...)
		time.Sleep(time.Minute + time.Second)
		r.Equal([]any{r.callCount(), r.smallestGap().Round(time.Millisecond)}, []any{7, 10 * time.Second})
	})
}

func TestAnAppWithALimitIsRefusedLessOftenThanItAccepts(t *testing.T) {
	for _, perSecond := range []int{1, 5, 50} {
		for _, retryAfter := range []string{"", "1"} {
			t.Run(fmt.Sprint(perSecond, " ", retryAfter), func(t *testing.T) {
				run(t, nil, func(r *rig) {
					taken, events := make(map[int64]int), 60*min(perSecond, 10)
					r.handle(func(store.Job) reply {
						taken[time.Now().Unix()]++
						if taken[time.Now().Unix()] > perSecond {
							return reply{status: http.StatusTooManyRequests, after: time.Millisecond, retryAfter: retryAfter}
						}
						return reply{status: http.StatusOK, after: 5 * time.Millisecond}
					})
					r.load(many(events, "a")...)
					r.within(time.Second, "the queue slows down", func() bool { return !r.status().ThrottledSince.IsZero() })
					r.drainsWithin(time.Duration(4*events/perSecond) * time.Second)
					if refused := r.callCount() - events; len(r.accepted()) != events || refused >= events {
						t.Errorf("%d calls were accepted, and %d refused", len(r.accepted()), refused)
					}
				})
			})
		}
	}
}

func TestWorkspacesThatAlwaysFailDelayNoOtherAndAreGivenUp(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
		for _, retryAfter := range []string{"", "60"} {
			t.Run(fmt.Sprint(status, " ", retryAfter), func(t *testing.T) {
				run(t, func(p *Policy) { p.GiveUpAfter = 2 * time.Minute }, func(r *rig) {
					r.handle(func(job store.Job) reply {
						if strings.HasPrefix(job.Event.ID, "good") {
							return reply{status: http.StatusOK, after: time.Millisecond}
						}
						return reply{status: status, after: time.Millisecond, retryAfter: retryAfter}
					})
					r.load(many(40, "a")...)
					for i := range 60 {
						time.Sleep(4300 * time.Millisecond)
						id := fmt.Sprint("good", i)
						r.Enqueue(typed(id, "a", id, 1))
						r.within(2*time.Second, id+" is served", func() bool { return len(r.accepted()) == i+1 })
					}
					r.within(5*time.Minute, "they are given up", func() bool { return r.Stats().Dead == 40 })
				})
			})
		}
	}
}

func TestEventsThatFailWhileOtherTypesSucceedAreAtFault(t *testing.T) {
	run(t, func(p *Policy) { p.GiveUpAfter = time.Minute }, func(r *rig) {
		r.fail(http.StatusBadGateway, "a")
		r.load(many(3, "a")...)
		time.Sleep(5 * time.Second)
		r.Enqueue(many(1, "other")...)
		r.within(2*time.Minute, "they are given up", func() bool { return r.Stats().Dead == 3 })
	})
}

func TestAnAppThatCannotBeReachedBlamesNoEvent(t *testing.T) {
	run(t, func(p *Policy) { p.GiveUpAfter = time.Minute }, func(r *rig) {
		r.fail(unreachable, "a")
		r.load(many(3, "a")...)
		for i := range 30 {
			time.Sleep(10 * time.Second)
			r.Enqueue(many(1, fmt.Sprint("other", i))...)
		}
		r.fail(0)
		r.drainsWithin(2 * time.Second)
		r.Equal(r.Counts(), []int{0, 0})
	})
}

func TestThousandsOfTypesAreNeitherTrackedNorProbedOneByOne(t *testing.T) {
	run(t, func(p *Policy) { p.GiveUpAfter = 10 * time.Second }, func(r *rig) {
		r.answer(reply{status: unreachable, after: time.Millisecond})
		const types = 1000
		for i := range types {
			r.load(many(1, fmt.Sprint("type", i, "-"))...)
		}
		time.Sleep(30 * time.Second)
		r.Equal([]any{len(r.status().Outages) <= maxOutages, r.callCount() < 30*2*maxOutages, r.Counts()}, []any{true, true, []int{types, 0}})
		r.fail(0)
		r.drainsWithin(time.Minute)
	})
}

func TestEventsThatMustWaitForASlowAppDoNotEachCostAnExchange(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.answer(reply{status: http.StatusOK, after: 5 * time.Second})
		for _, event := range many(200, "slow") {
			r.Enqueue(event)
			time.Sleep(time.Millisecond)
		}
		r.Equal(r.link.exchanges.Load() < 50, true)
		r.answer(reply{status: http.StatusOK})
		r.Enqueue(typed("other", "other", "other", 1))
		r.within(time.Second, "another type is served", func() bool { return r.Record("other").State == store.Delivered })
		r.drainsWithin(time.Minute)
	})
}

func TestAPanicIsOneFailedAttempt(t *testing.T) {
	run(t, nil, func(r *rig) {
		panicking := r.config
		panicking.OnPanic = func(any) {}
		panicking.Deliver = func(job store.Job, report func(Answer)) {
			if job.Attempts == 0 {
				panic("a handler is broken")
			}
			r.deliver(job, report)
		}
		r.configure(&panicking)
		r.load(many(5, "a")...)
		r.drainsWithin(2 * time.Second)
		r.Equal([]any{r.callCount(), r.Record("a0").Trace[0].Outcome}, []any{5, outcome.InternalError})
	})
}

func TestNoCallStartsOnALeaseThatRanOutWhileTheProcessWasFrozen(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.link.freeze.Store(int64(time.Minute))
		r.load(lane("old", "new")...)
		// Another instance takes the lane over, and drains it.
		time.Sleep(30 * time.Second)
		r.Equal(r.Drain(), "[old new]")
		time.Sleep(time.Minute)
		r.Equal(r.callCount(), 0)
	})
}

func TestATargetThatIsDownDelaysNoOtherAndOneThatLeavesKeepsItsEvents(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.handle(func(job store.Job) reply {
			if job.Event.Target == "down" {
				return reply{status: hang}
			}
			return reply{status: http.StatusOK, after: time.Millisecond}
		})
		down, leaving := r.config, r.config
		down.Target, leaving.Target = "down", "leaving"
		r.configure(&r.config, &down)
		for _, event := range many(100, "a") {
			r.Route(event, storetest.To(store.DefaultTarget, "down", "leaving")...)
		}
		r.within(time.Second, "the healthy target is served", func() bool { return len(r.accepted()) == 100 })
		r.configure(&leaving)
		r.within(time.Second, "the target that has come is served", func() bool { return len(r.accepted()) == 200 })
		time.Sleep(time.Minute)
		r.Equal([]any{len(r.set.Statuses()), r.Stats().Targets["down"].Waiting}, []int{1, 100})
	})
}
