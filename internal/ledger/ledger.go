// Package ledger is each endpoint's memory, which outlives Caddy's configs. It
// keeps the stores open for as long as anything uses them, admits events,
// records results, and runs the inboxes on every store that the endpoint has had.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/inbox"
	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/embedded"
)

// ledger is everything that is known under one endpoint's name.
type ledger struct {
	registry *Registry
	name     string
	created  time.Time
	// users counts its configs, its open stores and whoever is looking at it. closed closes after the last.
	users  int
	closed chan struct{}
	// companion makes the companion on first use, and hasCompanion says that it has.
	companion    func() Companion
	hasCompanion atomic.Bool
	background   sync.WaitGroup

	inboxes inbox.Set
	calls   inlineCalls
	history storeHistory
	// stores has the current store, the former ones, and any that a config which is still starting names.
	stores atomic.Pointer[[]*storeHandle]
	// active is the attachment whose config is in force, and newest the last to be loaded. Either may be nil.
	active, newest atomic.Pointer[Attachment]
	// lastExpiry is when kept payloads were last expired, or `keep` last changed. Frequent reloads must not put off the next time.
	lastExpiry atomic.Pointer[time.Time]

	// mu orders the changes of configs and of stores. It is taken before any other lock.
	mu sync.Mutex
	// attachments are in the order in which their configs were loaded.
	attachments []*Attachment
	marker      *marker

	opening sync.Mutex
	open    map[string]*storeHandle
}

func newLedger(r *Registry, name string) *ledger {
	l := &ledger{registry: r, name: name, created: time.Now(), closed: make(chan struct{}), open: make(map[string]*storeHandle)}
	l.stores.Store(new([]*storeHandle))
	l.companion = sync.OnceValue(func() Companion {
		if r.NewCompanion == nil {
			return nil
		}
		l.hasCompanion.Store(true)
		return r.NewCompanion(name)
	})
	return l
}

func (l *ledger) close() {
	l.background.Wait()
	if l.hasCompanion.Load() {
		l.companion().Close()
	}
}

func (l *ledger) orderOf(event store.Event, body []byte) store.Order {
	if a := l.newest.Load(); a != nil {
		return a.OrderOf(event, body)
	}
	return l.registry.defaultOrder(event, body)
}

// Attachment is one config's use of an endpoint. Caddy starts a new config
// before it stops the old one, and the new one may still fail, so there can be two.
type Attachment struct {
	Config
	ledger *ledger
	store  *storeHandle
	// started is guarded by the ledger's mutex.
	started bool
	// labelled closes once the stored events have this config's labels.
	labelled chan struct{}
	// attached is the context of its background work, and detach ends that.
	attached context.Context
	detach   context.CancelFunc
}

// Attach opens the endpoint's store for a config that is starting. Its requests can be admitted from then on.
func (r *Registry) Attach(config Config) (*Attachment, error) {
	l := r.acquire(config.Name)
	defer l.release()
	l.mu.Lock()
	defer l.mu.Unlock()
	local := l.embeddedAt(resolve(config.DataDir, config.Redis == nil))
	own := local
	if config.Redis != nil {
		own = location{name: config.Name, redis: *config.Redis}
	}
	a := &Attachment{Config: config, ledger: l, labelled: make(chan struct{})}
	before := l.newest.Swap(a)
	var err error
	a.store, err = l.adopt(own)
	if err != nil {
		l.newest.Store(before)
		return nil, fmt.Errorf("opening the store at %s: %w", own.place(), err)
	}
	a.attached, a.detach = context.WithCancel(context.Background())
	l.attachments = append(l.attachments, a)
	// An endpoint that has moved to Redis finds its embedded store again after each restart.
	if config.Redis != nil && local.exists() && l.active.Load() == nil {
		former, err := l.adopt(local)
		if err != nil {
			config.Logger.Warn("the endpoint's former store cannot be opened, so it is not drained",
				zap.String("store", local.place()), zap.Error(err))
			return a, nil
		}
		former.used.Store(true)
	}
	return a, nil
}

// lockTimeout outlasts another process's look at a store that it does not serve.
const lockTimeout = 2 * time.Second

// adopt makes the store at a location one of the endpoint's.
func (l *ledger) adopt(at location) (*storeHandle, error) {
	stores := *l.stores.Load()
	if i := slices.IndexFunc(stores, func(h *storeHandle) bool { return h.place == at.place() }); i >= 0 {
		return stores[i], stores[i].reconnect(at)
	}
	h, err := l.openHandle(at)
	for started := time.Now(); errors.Is(err, embedded.ErrLocked) && time.Since(started) < lockTimeout; {
		time.Sleep(lockTimeout / 20)
		h, err = l.openHandle(at)
	}
	if err != nil {
		return nil, err
	}
	if err := h.reconnect(at); err != nil {
		h.release()
		return nil, err
	}
	h.owned.Store(true)
	l.stores.Store(new(append(slices.Clone(stores), h)))
	return h, nil
}

// Start puts the config in force, once all of it has started.
func (a *Attachment) Start() {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	a.started = true
	// A reload is one of the operator's ways to let go of a former store: that of one which has been switched off.
	l.letGo(func(h *storeHandle) bool { return h != a.store && h.gone() })
	if previous := l.active.Load(); previous == nil || previous.Retention.Payloads != a.Retention.Payloads {
		l.lastExpiry.Store(new(time.Now()))
	}
	l.reconcile()
	a.maintain()
}

// Detach ends the config's use of the endpoint. Running calls go on, and keep their stores open.
func (a *Attachment) Detach() {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	a.detach()
	l.attachments = slices.DeleteFunc(l.attachments, func(other *Attachment) bool { return other == a })
	l.newest.Store(nil)
	if len(l.attachments) > 0 {
		l.newest.Store(l.attachments[len(l.attachments)-1])
	}
	l.reconcile()
	for _, h := range *l.stores.Load() {
		if len(l.attachments) == 0 && h.used.Load() && !h.down() {
			l.registry.orphans.note(*h.at.Load())
		}
	}
	unneeded := func(h *storeHandle) bool { return len(l.attachments) == 0 || !h.used.Load() && !l.isNamed(h) }
	l.dropStores(unneeded, func(h *storeHandle, down bool) {
		warn := h.used.Load() && l.registry.exitBy.Load() == nil
		// Counting opens an embedded store, which would slow the exit of a Caddy with many endpoints.
		if !warn && !l.history.lists(h.place) {
			return
		}
		left := h.leftovers(down)
		l.history.noteLeft(left, l)
		if warn {
			l.warnOf(left)
		}
	})
}

// isNamed reports whether any config names the store.
func (l *ledger) isNamed(h *storeHandle) bool {
	return slices.ContainsFunc(l.attachments, func(a *Attachment) bool { return a.store == h })
}

// dropStores stops using some stores. Each closes once its running calls are recorded, and last has seen it.
func (l *ledger) dropStores(which func(*storeHandle) bool, last func(h *storeHandle, down bool)) {
	l.stores.Store(new(slices.DeleteFunc(slices.Clone(*l.stores.Load()), func(h *storeHandle) bool {
		if !which(h) {
			return false
		}
		down := h.down()
		h.setFormer(nil)
		drained := l.inboxes.Remove(h)
		l.background.Go(func() {
			defer h.release()
			drained()
			last(h, down)
		})
		return true
	})))
}

// letGo stops using some former stores for good.
func (l *ledger) letGo(which func(*storeHandle) bool) {
	l.dropStores(which, func(h *storeHandle, down bool) {
		l.history.forget(h.place)
		l.warnOf(h.leftovers(down))
	})
}

// warnOf logs what a dropped store still holds. Health cannot be relied on for that, since the config may have no endpoint left.
func (l *ledger) warnOf(left Stranded) {
	if left.Undelivered > 0 && !l.uses(left.Place) {
		l.registry.logger().Warn("events are left in a store that the config no longer names; name it again to deliver them",
			zap.String("endpoint", l.name), zap.String("store", left.Place), zap.Int("events", left.Undelivered))
	}
}

// reconcile makes the inboxes and the stores agree with the latest config that has started.
func (l *ledger) reconcile() {
	var active *Attachment
	for _, a := range l.attachments {
		if a.started {
			active = a
		}
	}
	previous := l.active.Swap(active)
	l.markServed(active)
	if active == nil {
		l.inboxes.Configure(nil)
		return
	}
	if active.Redis != nil && active == l.newest.Load() {
		// A config that failed may have brought other credentials. These were valid when they were attached.
		_ = active.store.reconnect(location{name: l.name, redis: *active.Redis})
	}
	active.store.used.Store(true)
	active.store.setFormer(nil)
	stores := slices.DeleteFunc(slices.Clone(*l.stores.Load()), func(h *storeHandle) bool { return !h.used.Load() })
	for _, h := range stores {
		if f := h.former.Load(); h != active.store && (f == nil || f.successor != active.store) {
			h.setFormer(l.follow(h, active))
		}
	}
	if previous != active {
		configs := make([]*inbox.Config, len(active.Targets))
		for i := range configs {
			configs[i] = &active.Targets[i]
		}
		l.inboxes.Configure(configs)
	}
	for _, h := range stores {
		l.inboxes.Add(h)
	}
}
