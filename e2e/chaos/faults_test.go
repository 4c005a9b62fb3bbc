package chaos

import (
	"context"
	"strings"
	"time"

	"caddy-connect-verify/internal/testbed"
)

// schedule deals the plan's faults in a seeded order. Every kind comes at least once.
func (w *world) schedule(p plan) (faults []func()) {
	kinds := []func(){w.reload, w.failApp, w.stallApp}
	if w.redis != nil {
		kinds = append(kinds, w.cutConnections, w.killRedis)
	}
	for i := range p.otherFaults {
		faults = append(faults, kinds[i%len(kinds)])
	}
	for range p.kills {
		faults = append(faults, w.kill)
	}
	w.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (w *world) anyInstance() *testbed.Caddy { return w.instances[w.random.IntN(len(w.instances))] }

func (w *world) kill() {
	instance := w.anyInstance()
	w.ledger.killed(strings.TrimPrefix(instance.Env[0], "LIFE="))
	w.revive(instance)
}

func (w *world) reload() {
	instance := w.anyInstance()
	for range 3 {
		instance.Reload(w.site(instance))
	}
}

func (w *world) failApp() {
	w.app.failing.Store(true)
	time.Sleep(300 * time.Millisecond)
	w.app.failing.Store(false)
}

func (w *world) stallApp() { w.app.stalls.Store(5) }

// cutConnections excuses no repeat: a result whose reply was lost is recorded again.
func (w *world) cutConnections() {
	for range 20 {
		for _, node := range w.redis {
			node.ClientKillByFilter(context.Background(), "TYPE", "normal")
		}
		time.Sleep(5 * time.Millisecond)
	}
	w.awaitRecording()
}

func (w *world) killRedis() {
	if w.fleet == nil {
		// It fsyncs every write, so a restart excuses no repeat.
		w.redis[0].Restart()
		w.awaitRecording()
		return
	}
	from := time.Now()
	w.fleet.FailOver(w.random.IntN(3))
	w.awaitRecording()
	w.ledger.failedOver(from, time.Now())
}

// awaitRecording lets retried records land, so that the next fault is not blamed for this one.
func (w *world) awaitRecording() {
	for _, instance := range w.instances {
		testbed.Eventually(w, "every result is recorded", func() bool {
			return instance.Metric(`connect_verify_store_up{endpoint="inbox"}`) == 1 &&
				instance.Metric(`connect_verify_unrecorded_results{endpoint="inline"}`) == 0 &&
				instance.Metric(`connect_verify_unrecorded_results{endpoint="inbox"}`) == 0
		})
	}
}
