package embedded

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

var ctx = context.Background()

func opener(dir string, fs vfs.FS) storetest.Opener {
	return func(options store.Options) (store.Store, error) {
		return Open(Options{Options: options, Dir: dir, Logger: zap.NewNop(), FS: fs})
	}
}

func sessionOf(s *storetest.Subject) *session {
	s.Helper()
	session, err := s.Store.(*Store).enter(ctx, toWrite)
	testbed.Must(s, err)
	session.leave()
	return session
}

func TestSuite(t *testing.T) { storetest.Run(t, opener(t.TempDir(), nil)) }

// The Redis store's tests compare it with this one. Here the histories check only what must hold of any store.
func TestRandomHistoriesStrandNothing(t *testing.T) {
	storetest.Differential(t, func(t *testing.T) storetest.Pair {
		return storetest.Pair{First: opener(t.TempDir(), vfs.NewMem()), Second: opener(t.TempDir(), vfs.NewMem())}
	})
}

func TestTheFolderIsPrivateAndNamedSafely(t *testing.T) {
	dir := t.TempDir()
	s := storetest.New(t, opener(dir, nil), "../a b", 10)
	info, err := os.Stat(Path(dir, "../a b"))
	testbed.Must(t, err)
	s.Equal([]any{info.Mode().Perm(), Names(dir)}, []any{os.FileMode(0o700), []string{"../a b"}})
}

func TestAStoreThatWasNeverWrittenOpensNoDatabase(t *testing.T) {
	dir := t.TempDir()
	s := storetest.New(t, opener(dir, nil), "a", 10)
	_, err := s.Store.Check(ctx, nil)
	s.Equal([]any{err, s.Counts(), len(s.Take()), s.IDs(store.Filter{ID: "a"}, 1), s.Store.Scrub(ctx)},
		[]any{nil, []int{0, 0}, 0, []string{}, nil})
	files, err := os.ReadDir(Path(dir, "a"))
	s.Equal([]any{len(files), err}, []any{2, nil})
}

func TestAStoreWhoseSessionHasEndedForgetsNothing(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), nil), "a", 10)
	first, second := storetest.Grouped("first", "w", 1), storetest.Grouped("second", "w", 2)
	s.Inline(storetest.Event("done"), store.Accept)
	s.Claim(first, "me")
	testbed.Must(t, s.Store.(*Store).endSession())
	s.Equal([]any{s.Counts(), len(s.Take()), s.Store.(*Store).session.Load() == nil}, []any{[]int{0, 0}, 0, true})
	s.Equal([]any{s.Claim(storetest.Event("done"), "x"), s.Claim(first, "x"), s.Claim(second, "x")},
		[]any{store.Duplicate, store.InProgress, store.Busy})
}

func TestExpiredIDsAndLanesAreRemoved(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), nil), "a", 10)
	s.Enqueue(storetest.Event("waiting"))
	s.Inline(storetest.Grouped("remembered", "w", 1), store.Accept)
	session := sessionOf(s)
	testbed.Must(t, session.Store.write(ctx, func(tx *tx) {
		for i := range 2*bulkStep + 1 {
			event := storetest.Event(fmt.Sprint(i))
			tx.save(&record{Event: event, Arrived: 1, expiry: 1})
			tx.set(laneKey(event.Key), store.Encode(lane{Expiry: 1}))
		}
	}))
	testbed.Must(t, session.sweep())
	count := func(space byte) (n int) {
		testbed.Must(t, each(session.db, []byte{space}, []byte{space + 1}, func(_, _ []byte) bool { n++; return true }))
		return n
	}
	s.Equal([]int{count(idSpace), session.summary.Load().IDs, count(laneSpace)}, []int{2, 2, 2})
	s.Equal([]any{s.Enqueue(storetest.Event("waiting")), s.Enqueue(storetest.Event("remembered"))}, []any{store.Duplicate, store.Duplicate})
}

func TestNoIDIsForgottenWhileTheFilterIsRebuilt(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), nil), "a", 10)
	session := sessionOf(s)
	var writers sync.WaitGroup
	var written atomic.Int32
	for range 8 {
		writers.Go(func() {
			for written.Load() < 3000 {
				if _, err := s.Store.Enqueue(ctx, storetest.Arrival(storetest.Event(fmt.Sprint(written.Add(1))))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for written.Load() < 3000 {
		before := int(written.Load()) - 100
		testbed.Must(t, session.sweep())
		for i := 1; i < before; i++ {
			if key := store.KeyOf(fmt.Sprint(i)); session.filters.lacks(key) && s.Record(fmt.Sprint(i)).State != 0 && session.filters.lacks(key) {
				t.Fatalf("id %d is not in the filter", i)
			}
		}
	}
	writers.Wait()
	falsePositives := 0
	for i := range int(written.Load()) {
		s.Equal(s.Claim(storetest.Event(fmt.Sprint(i+1)), "x"), store.Duplicate)
		if !session.filters.lacks(store.KeyOf(fmt.Sprint("new", i))) {
			falsePositives++
		}
	}
	s.Equal(falsePositives < 30, true)
}

func TestARecordCountsTheDuplicatesThatUpkeepIsStillWriting(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), vfs.NewMem()), "a", 10)
	s.Enqueue(storetest.Event("a"))
	session := sessionOf(s)
	for i := range 300 {
		s.Enqueue(storetest.Event("a"))
		var upkeep sync.WaitGroup
		upkeep.Go(func() { _ = session.tidy() })
		for range i % 4 {
			runtime.Gosched()
		}
		counted := s.Record("a").Duplicates
		upkeep.Wait()
		s.Equal(counted, i+1)
	}
}

func TestWhatWasAcknowledgedSurvivesAPowerCut(t *testing.T) {
	event := storetest.Event("a")
	for _, acknowledge := range []func(*storetest.Subject){
		func(s *storetest.Subject) { s.Enqueue(event) },
		func(s *storetest.Subject) { s.Inline(event, store.Accept) },
	} {
		dir, disk := t.TempDir(), vfs.NewCrashableMem()
		acknowledge(storetest.New(t, opener(dir, disk), "a", 10))
		// The clone has only what was fsynced.
		after := storetest.New(t, opener(dir, disk.CrashClone(vfs.CrashCloneCfg{})), "a", 10)
		after.Equal(after.Claim(event, "x"), store.Duplicate)
	}
}

func TestAnEventThatArrivedDuringAClaimOnItsGroupSurvivesARestart(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), nil), "a", 10)
	s.Claim(storetest.Grouped("first", "w", 1), "me")
	s.Enqueue(storetest.Grouped("second", "w", 2))
	s.Reopen()
	s.Await("second", time.Hour)
}

func TestStoresThatOpenOrGetBusyTogetherDoNotAllTakeFullMemory(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		var stores []*storetest.Subject
		for i := range 2 * maxFullSessions {
			stores = append(stores, storetest.New(t, opener(dir, vfs.NewMem()), fmt.Sprint(i), 10))
		}
		fullAfter := func(size int) (full int) {
			for _, s := range stores {
				go func() {
					if _, err := s.Store.Enqueue(ctx, bulky(time.Now().String(), size)); err != nil {
						t.Error(err)
					}
				}()
			}
			time.Sleep(5 * time.Second)
			for _, s := range stores {
				if !sessionOf(s).lean {
					full++
				}
			}
			return full
		}
		if full := fullAfter(10); full > fewSessions {
			t.Errorf("%d quiet stores have full memory", full)
		}
		if full := fullAfter(2 * busyBytes); full <= fewSessions || full > maxFullSessions {
			t.Errorf("%d busy stores have full memory", full)
		}
	})
}
