package ledger

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"caddy-connect-verify/internal/store"
)

// A change of store must cost nothing. The endpoint goes on draining each store that it has moved
// away from, and asks it about every event, until the ids in it have expired or an operator lets it go.

// goneAfter is how long a former store may fail to answer before it is taken to be switched off. Until then it may only be slow, or restarting.
const goneAfter = 30 * time.Second

// former watches a store that the endpoint has moved away from.
type former struct {
	store, successor *storeHandle
	retention        time.Duration
	stop             context.CancelFunc
	// downSince is set from the first question that the store fails to answer, until it answers one.
	downSince atomic.Pointer[time.Time]

	// The rest belongs to the goroutine that watches it. distinct says that the successor is known to be another store.
	distinct bool
	// lastHeld is when it was last seen to hold an undelivered event, or was left.
	lastHeld time.Time
	pauses   pauseHandover
}

func (h *storeHandle) setFormer(f *former) {
	old := h.former.Swap(f)
	if old != nil {
		old.stop()
	}
}

func (f *former) noteAnswer(err error) {
	if err == nil {
		f.downSince.Store(nil)
		return
	}
	f.downSince.CompareAndSwap(nil, new(time.Now()))
}

// downSince is nil unless this is a former store that does not answer.
func (h *storeHandle) downSince() *time.Time {
	f := h.former.Load()
	if f == nil {
		return nil
	}
	return f.downSince.Load()
}

func (h *storeHandle) down() bool { return h.downSince() != nil }

// gone reports whether a former store has been down for so long that events go on without it.
func (h *storeHandle) gone() bool {
	since := h.downSince()
	return since != nil && time.Since(*since) >= goneAfter
}

// follow starts to watch a former store. The inboxes wait until the successor has the pauses that are known.
func (l *ledger) follow(h *storeHandle, active *Attachment) *former {
	ctx, stop := context.WithCancel(context.Background())
	f := &former{
		store: h, successor: active.store, retention: max(active.Retention.IDs, active.Retention.Payloads), stop: stop,
		distinct: h.kind != Redis || active.store.kind != Redis, lastHeld: time.Now(),
	}
	release := l.inboxes.Hold()
	l.background.Go(func() {
		defer release()
		for wait := time.Duration(0); sleep(ctx, wait); {
			needed := f.look(ctx)
			if !needed {
				l.dismiss(f)
				return
			}
			if f.pauses.given != nil {
				release()
			}
			wait = time.Second
			if f.pauses.complete && !h.down() && h.lastStats.Load().Undelivered() == 0 {
				wait = 10 * time.Second
			}
		}
	})
	return f
}

// dismiss drops a former store that has nothing to add, unless the config has changed meanwhile.
func (l *ledger) dismiss(f *former) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropStores(func(h *storeHandle) bool { return h.former.Load() == f }, func(h *storeHandle, _ bool) { l.history.forget(h.place) })
}

// look notes whether the store answers, and keeps the two stores' pauses alike.
// What fails is tried again at the next look. It reports whether the store is still needed.
func (f *former) look(watching context.Context) bool {
	for _, h := range []*storeHandle{f.store, f.successor} {
		open := h.retain()
		if !open {
			return true
		}
		defer h.release()
	}
	ctx, cancel := context.WithTimeout(watching, store.Timeout)
	defer cancel()
	stats, err := f.store.stats(ctx)
	if watching.Err() != nil {
		return true
	}
	f.noteAnswer(err)
	if err != nil || stats.Undelivered() > 0 {
		f.lastHeld = time.Now()
	}
	ctx, cancel = context.WithTimeout(watching, store.Timeout)
	defer cancel()
	if err == nil && !f.distinct {
		same, err := isSameStore(ctx, f.store, f.successor)
		if same {
			return false
		}
		f.distinct = err == nil
	}
	f.pauses.sync(ctx, f.store, f.successor, stats, err == nil)
	// An embedded store costs little to ask, and may hold the only record of a latest_wins event.
	return f.store.kind == Embedded || time.Since(f.lastHeld) < f.retention
}

// isSameStore reports whether a value just written to one store can be read from the other.
// Nothing that was stored earlier can tell, since a copy has that too.
func isSameStore(ctx context.Context, read, written store.Meta) (bool, error) {
	name := "echo " + rand.Text()
	if _, err := written.SwapMeta(ctx, name, "", "1"); err != nil {
		return false, err
	}
	values, err := read.ReadMeta(ctx)
	_, _ = written.SwapMeta(ctx, name, "1", "") // one that is left does no harm
	return values[name] != "", err
}
