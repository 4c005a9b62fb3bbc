package inbox

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/embedded"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

// slowTakes makes calls finish during a take, so that the inbox takes ahead.
type slowTakes struct{ store.Store }

func (s slowTakes) Take(ctx context.Context, n int, lease store.Lease) ([]store.Job, time.Duration, error) {
	time.Sleep(2 * time.Millisecond)
	return s.Store.Take(ctx, n, lease)
}

func TestEachEventIsDeliveredOnceWithinTheWorkersAcrossStopsAndStalls(t *testing.T) {
	const events, workers = 300, 4
	dir := t.TempDir()
	s := storetest.New(t, func(name string, limit int) (store.Store, error) {
		return embedded.Open(embedded.Options{Dir: dir, Name: name, LogLimit: limit, Logger: zap.NewNop()})
	}, "a", store.LogLimit)
	for i := range events {
		s.Enqueue(storetest.Event(fmt.Sprint(i)))
	}
	var mu sync.Mutex
	random, calls, running, most := rand.New(rand.NewPCG(8, 9)), make(map[string]int), 0, 0
	in := &Inbox{
		// With this timeout, a job that was taken and not put back would never come again.
		Policy: Policy{Workers: workers, Backoff: []time.Duration{time.Hour}, GiveUpAfter: time.Hour, Timeout: time.Hour, Retention: time.Hour},
		Store:  slowTakes{s.Store}, Wake: make(chan struct{}, 1), Trouble: func(err error) { t.Error(err) },
		Record: func(settlement store.Settlement) {
			if err := s.Store.Settle(context.Background(), settlement); err != nil {
				t.Error(err)
			}
		},
		Deliver: func(job store.Job, report func(Result)) {
			mu.Lock()
			calls[job.Event.ID]++
			running++
			most = max(most, running)
			took := time.Duration(random.IntN(2000)) * time.Microsecond
			if len(calls)%100 < workers {
				took = slotPatience + 50*time.Millisecond
			}
			mu.Unlock()
			time.Sleep(took)
			mu.Lock()
			running--
			mu.Unlock()
			report(Result{Attempt: &store.Attempt{Outcome: outcome.Delivered}})
		},
	}
	lives := 0
	testbed.Eventually(t, "the inbox is empty", func() bool {
		lives++
		ctx, stop := context.WithTimeout(context.Background(), []time.Duration{10 * time.Millisecond, 2 * slotPatience}[lives%2])
		defer stop()
		in.Run(ctx)
		return s.Counts()[0] == 0
	})
	for id, n := range calls {
		s.Equal([]any{id, n, s.Record(id).Attempts}, []any{id, 1, 1})
	}
	s.Equal([]int{len(calls), most}, []int{events, workers})
}
