package connectverify

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
)

const (
	// recordFor is how long a result is offered to a store that is down.
	recordFor = time.Hour
	// maxAbandoning bounds the work that an outage can pile up.
	maxAbandoning = 256
)

// acceptances are the events that the app has accepted and the store has yet
// to record. In a long outage their claims run out, and only this list then
// keeps them from the app.
type acceptances struct {
	mu   sync.Mutex
	keys map[store.Key]bool
}

func (a *acceptances) set(key store.Key, unrecorded bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if unrecorded {
		a.keys[key] = true
	} else {
		delete(a.keys, key)
	}
}

func (a *acceptances) has(key store.Key) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.keys[key]
}

// Take leaves out the events whose acceptance was unrecorded when it began.
func (h *holding) Take(ctx context.Context, n int, lease store.Lease) ([]store.Job, time.Duration, error) {
	h.accepted.mu.Lock()
	unrecorded := maps.Clone(h.accepted.keys)
	h.accepted.mu.Unlock()
	jobs, wait, err := h.Store.Take(ctx, n, lease)
	return slices.DeleteFunc(jobs, func(job store.Job) bool { return unrecorded[job.Event.Key] }), wait, err
}

func (h *holding) settle(settlement store.Settlement) error {
	accepted := settlement.State == store.Delivered
	if accepted {
		h.accepted.set(settlement.Event.Key, true)
	}
	err := h.Settle(store.Deadline(), settlement)
	if accepted && err == nil {
		h.accepted.set(settlement.Event.Key, false)
	}
	return err
}

// record settles, and goes on trying in the background if that fails: an
// acceptance left unrecorded would let the event reach the app twice.
func (e *endpoint) record(h *holding, settlement store.Settlement) {
	id := zap.String("id", settlement.Event.ID)
	if !h.retain() {
		e.logger.Error("a late answer came after its store had closed, so the event may reach the app again", id)
		return
	}
	started := time.Now()
	err := h.settle(settlement)
	e.monitor.StoreLatency.Observe(time.Since(started).Seconds())
	if err == nil {
		h.release()
		return
	}
	e.logSparingly("recording a result failed, and will be tried again", id, zap.Error(err))
	e.monitor.Unrecorded.Inc()
	go func() {
		defer e.monitor.Unrecorded.Dec()
		defer h.release()
		for pause := 20 * time.Millisecond; err != nil && time.Since(started) < recordFor; pause = min(2*pause, 500*time.Millisecond) {
			time.Sleep(pause)
			err = h.settle(settlement)
		}
		if err != nil {
			h.accepted.set(settlement.Event.Key, false)
			e.logger.Error("a result could not be recorded, so the event may reach the app again", id, zap.Error(err))
		}
	}()
}

// abandon gives back a claim that may have been applied though its reply was
// lost. If this fails too, the lease runs out by itself.
func (h *holding) abandon(settlement store.Settlement) {
	if h.abandoning.Add(1) > maxAbandoning || !h.retain() {
		h.abandoning.Add(-1)
		return
	}
	go func() {
		defer h.abandoning.Add(-1)
		defer h.release()
		_ = h.settle(settlement)
	}()
}
