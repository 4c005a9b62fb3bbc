package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

var (
	event = storetest.Event
	none  = []string{}
)

// onEachMove runs a test for a change from one store to another.
func onEachMove(t *testing.T, test func(r *rig, from, to Config)) {
	for name, move := range map[string][2]string{"to Redis": {"", "first@one"},
		"between Redis servers": {"first@one", "first@two"}, "from Redis": {"first@one", ""}} {
		t.Run(name, func(t *testing.T) { run(t, func(r *rig) { test(r, r.config(move[0]), r.config(move[1])) }) })
	}
}

func TestAChangeOfStoreKeepsIDsPausesAndOrder(t *testing.T) {
	onEachMove(t, func(r *rig, from, to Config) {
		a := r.load(from)
		r.inline(a, storetest.Grouped("done", "v", 5))
		r.pause("", true)
		r.pause("held", true)
		r.enqueue(a, storetest.Ordered("1", "w", 1))
		r.enqueue(a, storetest.Ordered("3", "w", 3))

		a = r.load(to)
		r.equal([]any{r.enqueue(a, event("done")), r.inline(a, event("1")),
			r.enqueue(a, storetest.Grouped("older", "v", 4)), r.inline(a, storetest.Grouped("oldest", "v", 3))},
			[]any{store.Duplicate, store.Duplicate, store.Outdated, store.Outdated})
		r.enqueue(a, storetest.Ordered("2", "w", 2))
		r.enqueue(a, storetest.Ordered("4", "w", 4))
		r.enqueue(a, storetest.Ordered("paused", "held", 1))
		r.equal(r.delivered(), none)
		r.pause("", false)
		r.equal(r.delivered(), []string{"1", "2", "3", "4"})
	})
}

func TestAChangeOfStoreKeepsRunningClaims(t *testing.T) {
	onEachMove(t, func(r *rig, from, to Config) {
		running := storetest.Grouped("running", "w", 2)
		claim, _, err := r.load(from).Claim(running, nil)
		testbed.Must(r, err)
		a := r.load(to)
		r.equal([]any{r.inline(a, running), r.enqueue(a, running), r.inline(a, storetest.Grouped("older", "w", 1))},
			[]any{store.InProgress, store.InProgress, store.Busy})
		claim.Settle(accepted())
		claim.Close()
		r.equal([]any{r.inline(a, running), r.inline(a, storetest.Grouped("older", "w", 1))}, []any{store.Duplicate, store.Outdated})
	})
}

func TestAResumeElsewhereIsNotUndoneByARestart(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config(""))
		r.pause("", true)
		r.enqueue(a, event("a"))
		r.restart()
		r.load(r.config("first@one"))
		r.equal(r.delivered(), none)
		r.restart()
		testbed.Must(r, r.server("one", "a").Pause(context.Background(), "", false))
		r.load(r.config("first@one"))
		r.equal(r.delivered(), []string{"a"})
	})
}

func TestAPauseCarriesOverFromAStoreThatAnswersOnlyLater(t *testing.T) {
	run(t, func(r *rig) {
		a, former := r.load(r.config("first@one")), r.server("one", "a")
		// Another instance has made this pause.
		testbed.Must(r, former.Pause(context.Background(), "held", true))
		r.enqueue(a, storetest.Ordered("old", "held", 1))
		former.silent.Store(true)
		a = r.load(r.config("first@two"))
		r.enqueue(a, event("free"))
		r.equal(r.delivered(), none)
		time.Sleep(goneAfter)
		r.equal(r.delivered(), []string{"free"})
		former.silent.Store(false)
		r.delivered()
		r.enqueue(a, storetest.Ordered("new", "held", 2))
		r.equal(r.delivered(), []string{"free"})
	})
}

func TestAResumeStandsWhileTheFormerStoreIsDown(t *testing.T) {
	run(t, func(r *rig) {
		r.load(r.config("first@one"))
		r.pause("", true)
		r.server("one", "a").silent.Store(true)
		a := r.load(r.config("first@two"))
		r.enqueue(a, event("a"))
		r.equal(r.delivered(), none)
		r.pause("", false)
		r.delivered()
		r.server("one", "a").silent.Store(false)
		r.delivered()
		r.enqueue(a, event("b"))
		r.equal(r.delivered(), []string{"a", "b"})
	})
}

func TestANewPasswordRecordsWhatTheOldOneCouldNot(t *testing.T) {
	run(t, func(r *rig) {
		r.callTime = time.Second
		a := r.load(r.config("first@one"))
		r.enqueue(a, event("queued"))
		claim, _, err := a.Claim(event("inline"), nil)
		testbed.Must(r, err)
		time.Sleep(time.Millisecond)
		r.server("one", "a").password.Store("second")
		claim.Settle(accepted())
		claim.Close()
		// This outlasts both leases.
		time.Sleep(time.Minute)
		r.look(func(view View) { r.equal(view.Unrecorded(), 2) })
		r.equal(r.inline(a, event("inline")), store.Duplicate)

		r.load(r.config("second@one"))
		r.equal(r.delivered(), []string{"queued"})
		r.look(func(view View) { r.equal([]int{view.Unrecorded(), len(view.Others)}, []int{0, 0}) })
		r.restart()
		a = r.load(r.config("second@one"))
		r.equal([]any{r.inline(a, event("inline")), r.inline(a, event("queued"))}, []any{store.Duplicate, store.Duplicate})
	})
}

func TestAConfigThatFailsToStartChangesNothing(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config("first@one"))
		r.detach(r.attach(r.config("wrong@one")))
		r.detach(r.attach(r.config("first@two")))
		r.equal(r.enqueue(a, event("a")), store.Admitted)
		r.look(func(view View) { r.equal(len(view.Others), 0) })
		r.equal(r.delivered(), []string{"a"})

		// Caddy may serve a request before it finds that the config cannot start.
		failing := r.attach(r.config("first@two"))
		r.enqueue(failing, event("b"))
		r.detach(failing)
		r.equal(r.delivered(), []string{"a", "b"})
	})
}

func TestAFormerRedisIsGoneOnlyAfterALongSilence(t *testing.T) {
	run(t, func(r *rig) {
		r.inline(r.load(r.config("first@one")), event("old"))
		a := r.load(r.config("first@two"))
		former := r.server("one", "a")
		former.silent.Store(true)
		r.equal(r.inline(a, event("new")), store.Admitted)
		a = r.load(r.config("first@two"))
		former.silent.Store(false)
		r.equal(r.inline(a, event("old")), store.Duplicate)

		former.silent.Store(true)
		time.Sleep(2 * goneAfter)
		started := time.Now()
		r.equal([]any{r.inline(a, event("newer")), time.Since(started)}, []any{store.Admitted, time.Duration(0)})
		r.load(r.config("first@two"))
		r.look(func(view View) { r.equal(len(view.Others), 0) })
	})
}

func TestAFolderIsTheSameStoreThroughASymbolicLink(t *testing.T) {
	run(t, func(r *rig) {
		config := r.config("")
		a := r.load(config)
		r.pause("", true)
		r.enqueue(a, event("a"))
		link := filepath.Join(r.dir, "link")
		testbed.Must(r, os.Symlink(config.DataDir, link))
		config.DataDir = link
		r.load(config)
		r.pause("", false)
		r.look(func(view View) { r.equal(len(view.Others), 0) })
		r.equal(r.delivered(), []string{"a"})
	})
}

func TestAnInlineEventWaitsBrieflyForAnotherOfItsGroup(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config(""))
		claim, _, err := a.Claim(storetest.Grouped("first", "w", 1), nil)
		testbed.Must(r, err)
		r.equal(r.inline(a, storetest.Grouped("second", "w", 2)), store.Busy)
		time.AfterFunc(time.Second, func() {
			claim.Settle(store.Attempt{Outcome: outcome.UpstreamFailed})
			claim.Close()
		})
		r.equal([]any{r.inline(a, storetest.Grouped("second", "w", 2)), r.inline(a, storetest.Grouped("first", "w", 1))},
			[]any{store.Admitted, store.Outdated})
	})
}

func TestOnlyEndpointsThatThisInstanceServedAreReportedAsRemoved(t *testing.T) {
	for name, redis := range map[string]string{"embedded": "", "redis": "first@one"} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				other := r.server("one", "other app's")
				_, err := other.Enqueue(context.Background(), storetest.Arrival(event("theirs")))
				testbed.Must(r, err)
				a := r.load(r.config(redis))
				r.pause("", true)
				r.enqueue(a, event("a"))

				renamed := r.config("first@one")
				renamed.Name = "b"
				r.load(renamed)
				r.equal(r.names(""), []string{"b", "a?"})
				r.restart()
				r.load(renamed)
				r.equal([]any{r.names(""), r.names("other app's"), r.names("unknown")}, []any{[]string{"b", "a?"}, []string{"other app's?"}, none})
			})
		})
	}
}

func TestAReloadDeliversTheQuarantinedEventsThatPassNowInOrder(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config(""))
		var want []string
		for i := range 600 {
			id := fmt.Sprint(i)
			_, err := a.Enqueue(storetest.Ordered(id, "w", int64(i+1)),
				store.Payload{Request: []byte("r"), Body: []byte(id)}, store.Route{Quarantine: "too strict"})
			testbed.Must(r, err)
			if i != 7 {
				want = append(want, id)
			}
		}
		r.load(r.config(""))
		r.equal(r.delivered(), none)
		mended := r.config("")
		mended.Recheck = func(payload store.Payload) error {
			if string(payload.Body) == "7" {
				return errors.New("it still fails")
			}
			return nil
		}
		r.load(mended)
		r.equal(r.delivered(), want)
	})
}

// Another instance takes each event as soon as it is back in line.
func TestQuarantinedEventsGoBackInLineOldestFirst(t *testing.T) {
	run(t, func(r *rig) {
		config := r.config("first@one")
		a := r.load(config)
		for i := range 600 {
			_, err := a.Enqueue(storetest.Ordered(fmt.Sprint(i), "w", int64(i+1)), storetest.Payload("a"), store.Route{Quarantine: "too strict"})
			testbed.Must(r, err)
		}
		config.Recheck = func(store.Payload) error { return nil }
		r.load(config)
		applied := r.server("one", "a").applied
		r.equal([]any{len(applied), applied[0] == store.KeyOf("0")}, []any{600, true})
	})
}

func TestACopyOfADeadLetterReplaysItAtMostOnceAnHour(t *testing.T) {
	run(t, func(r *rig) {
		config := r.config("")
		config.ReplayDeadCopies = true
		a := r.load(config)
		for _, want := range []int{1, 2, 2} {
			r.enqueue(a, event("refused"))
			r.equal(len(r.delivered()), want)
		}
		time.Sleep(time.Hour)
		r.equal([]any{r.enqueue(a, event("refused")), len(r.delivered())}, []any{store.Duplicate, 3})
	})
}

func TestKeptPayloadsExpireAndOutlastAShortLossOfKeep(t *testing.T) {
	run(t, func(r *rig) {
		keeping := r.config("")
		keeping.Retention.Payloads = 2 * time.Minute
		r.enqueue(r.load(keeping), event("a"))
		r.delivered()
		r.load(r.config(""))
		time.Sleep(time.Minute)
		a := r.load(keeping)
		time.Sleep(30 * time.Second)
		r.equal(r.kept(), 1)
		time.Sleep(30 * time.Second)
		r.equal(r.kept(), 0)

		r.enqueue(a, event("b"))
		r.delivered()
		r.load(r.config(""))
		time.Sleep(keepGrace + time.Second)
		r.equal(r.kept(), 0)
	})
}

func TestUnrecordedResultsAreBounded(t *testing.T) {
	run(t, func(r *rig) {
		a := r.load(r.config("first@one"))
		var claims []*Claim
		for i := range maxUnrecorded {
			claim, _, err := a.Claim(event(fmt.Sprint(i)), &store.Payload{Body: make([]byte, 64<<10)})
			testbed.Must(r, err)
			claims = append(claims, claim)
		}
		server := r.server("one", "a")
		server.password.Store("second")
		for _, claim := range claims {
			claim.Settle(accepted())
			claim.Close()
		}
		server.password.Store("first")
		_, _, err := a.Claim(event("one more"), nil)
		r.equal([]any{err != nil, a.ledger.calls.unrecordedBytes.Load()}, []any{true, maxUnrecordedBytes})
		time.Sleep(time.Second)
		r.equal(r.inline(a, event("one more")), store.Admitted)
	})
}

func TestAnOldEventCannotUndoOneThatAFormerStoreHasYetToRecord(t *testing.T) {
	run(t, func(r *rig) {
		r.callTime = 5200 * time.Millisecond
		r.enqueue(r.load(r.config("first@one")), storetest.Grouped("new", "w", 2))
		synctest.Wait()
		r.server("one", "a").exchangeDelay.Store(int64(50 * time.Millisecond))
		r.enqueue(r.load(r.config("first@two")), storetest.Grouped("old", "w", 1))
		r.equal(r.delivered(), []string{"new"})
	})
}

func TestAResultThatASilentFormerStoreCannotRecordHoldsUpNoKey(t *testing.T) {
	run(t, func(r *rig) {
		r.callTime = time.Second
		r.enqueue(r.load(r.config("first@one")), storetest.Ordered("1", "w", 1))
		synctest.Wait()
		r.server("one", "a").silent.Store(true)
		r.enqueue(r.load(r.config("first@two")), storetest.Ordered("2", "w", 2))
		time.Sleep(goneAfter)
		r.equal(r.delivered(), []string{"1", "2"})
	})
}

func TestAStoreThatWasSlowWhileItsConfigStartedIsNotTakenForDown(t *testing.T) {
	run(t, func(r *rig) {
		old, next := r.load(r.config("first@one")), r.attach(r.config("first@two"))
		r.enqueue(next, event("a"))
		r.server("two", "a").silent.Store(true)
		r.enqueue(old, event("b"))
		r.server("two", "a").silent.Store(false)
		next.Start()
		r.detach(old)
		r.look(func(view View) { r.equal([]any{view.Current.Down, len(view.Stores())}, []any{false, 2}) })
	})
}

func TestTwoReloadsInARowStrandNothingInAFormerRedis(t *testing.T) {
	run(t, func(r *rig) {
		a, former := r.load(r.config("first@one")), r.server("one", "a")
		release := a.ledger.inboxes.Hold()
		r.enqueue(a, event("a"))
		// The second reload comes before the former store has said what it holds.
		former.silent.Store(true)
		r.load(r.config("first@two"))
		r.load(r.config("first@two"))
		former.silent.Store(false)
		release()
		r.equal(r.delivered(), []string{"a"})
	})
}

func TestAFolderThatHasMovedIsNeverOpenedTwice(t *testing.T) {
	run(t, func(r *rig) {
		config, moved := r.config(""), filepath.Join(r.dir, "moved")
		r.load(config)
		testbed.Must(r, errors.Join(os.Rename(config.DataDir, moved), os.Symlink(moved, config.DataDir)))
		r.load(config)
		r.look(func(view View) { r.equal(len(view.Others), 0) })
	})
}

func TestKeptPayloadsExpireHoweverOftenTheConfigIsReloaded(t *testing.T) {
	for name, keep := range map[string]time.Duration{"keep stays": 10 * time.Minute, "keep is removed": 0} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				config := r.config("")
				config.Retention.Payloads = 10 * time.Minute
				r.enqueue(r.load(config), event("a"))
				r.delivered()
				config.Retention.Payloads = keep
				for range 15 {
					r.load(config)
					time.Sleep(50 * time.Second)
				}
				r.equal(r.kept(), 0)
			})
		})
	}
}

func TestTheSenderRetriesALatestWinsEventUntilItsAcceptanceIsRecorded(t *testing.T) {
	run(t, func(r *rig) {
		a, server := r.load(r.config("first@one")), r.server("one", "a")
		for _, e := range []store.Event{event("plain"), storetest.Grouped("new", "w", 2)} {
			claim, _, err := a.Claim(e, nil)
			testbed.Must(r, err)
			server.password.Store("second")
			sendAgain := claim.Settle(accepted())
			claim.Close()
			grouped := e.Order.Group != ""
			r.equal([]bool{sendAgain, r.inline(a, e) == store.InProgress}, []bool{grouped, grouped})
			server.password.Store("first")
			time.Sleep(time.Second)
			r.equal(r.inline(a, e), store.Duplicate)
		}
	})
}
