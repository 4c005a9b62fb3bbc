package connectverify

import (
	"context"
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

func (h *holding) settle(settlement store.Settlement) error {
	ctx, cancel := context.WithTimeout(context.Background(), store.Timeout)
	defer cancel()
	return h.Settle(ctx, settlement)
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
