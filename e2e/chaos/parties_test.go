package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"caddy-connect-verify/internal/testbed"
)

// app accepts every event, unless a fault is on.
type app struct {
	*testbed.App
	failing atomic.Bool
	// stalls is how many calls to come it will accept only after the sidecar's timeout.
	stalls atomic.Int32
}

func startApp(t *testing.T, l *ledger) *app {
	a := &app{App: testbed.StartApp(t)}
	var failures atomic.Int32
	a.Handle(func(w http.ResponseWriter, r *http.Request) {
		sentAt, _ := strconv.ParseInt(r.Header.Get("X-Started"), 10, 64)
		c := l.called(r.Header.Get("Connect-Verified-Id"), r.Header.Get("X-Life"), time.UnixMilli(sentAt))
		if a.failing.Load() {
			if status := []int{500, 404, 429, 0}[failures.Add(1)%4]; status != 0 {
				w.WriteHeader(status)
				return
			}
			panic(http.ErrAbortHandler)
		}
		if a.stalls.Add(-1) >= 0 {
			time.Sleep(timeout + 200*time.Millisecond)
		}
		l.accepted(c)
	})
	return a
}

// sender retries what Connect retries, on a schedule of milliseconds. Like
// Connect it sends at least once: some events go twice, at once or afterwards.
type sender struct {
	ctx       context.Context
	ledger    *ledger
	instances []*testbed.Caddy
	seed      uint64
	client    *http.Client
	// slots bounds the requests in flight.
	slots   chan struct{}
	sending sync.WaitGroup
}

func startSender(t *testing.T, l *ledger, instances []*testbed.Caddy, seed uint64) *sender {
	client := &http.Client{Timeout: 10 * timeout, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	return &sender{ctx: t.Context(), ledger: l, instances: instances, seed: seed, client: client, slots: make(chan struct{}, 16)}
}

func (s *sender) offer(from, to int) {
	for n := from; n < to; n++ {
		s.sending.Go(func() {
			random := rand.New(rand.NewPCG(s.seed, uint64(n)))
			mode := []string{"inline", "inbox"}[n%2]
			id, turn := fmt.Sprint(mode, "-", n), random.IntN(2)
			if random.IntN(10) == 0 {
				s.sending.Go(func() { s.deliver(mode, id, turn+1) })
			}
			s.deliver(mode, id, turn)
			if random.IntN(5) == 0 {
				s.deliver(mode, id, turn+1)
			}
		})
	}
}

func (s *sender) deliver(mode, id string, turn int) {
	deadline := time.Now().Add(2 * time.Minute)
	for pause := 20 * time.Millisecond; s.ctx.Err() == nil; pause, turn = min(2*pause, time.Second), turn+1 {
		s.slots <- struct{}{}
		answer := testbed.Do(s.client, testbed.Request(s.instances[turn%len(s.instances)].URL("/"+mode), testbed.Event(id, "booking.confirmed")))
		<-s.slots
		retried := answer.Status == 0 || answer.Status >= 500 || answer.Status == http.StatusRequestTimeout || answer.Status == http.StatusTooManyRequests
		if !retried || time.Now().After(deadline) {
			s.ledger.answered(id, answer)
			return
		}
		time.Sleep(pause)
	}
}

func (s *sender) finish() { s.sending.Wait() }
