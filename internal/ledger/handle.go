package ledger

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/redisstore"
)

// storeHandle is an open store. The ledger, requests and admin calls each count as a user, and
// it closes after the last, so a reload neither reopens it nor cuts a call short.
type storeHandle struct {
	store.Store
	ledger *ledger
	kind   Kind
	place  string
	at     atomic.Pointer[location]
	users  atomic.Int64
	closed chan struct{}

	// owned says that this process may create or migrate the store.
	owned atomic.Bool
	// used says that it has been the endpoint's store, or has taken an event.
	used atomic.Bool
	// lastStats is what it last said, for when it is down.
	lastStats atomic.Pointer[store.Stats]
	// former is set while the endpoint has moved on to another store.
	former atomic.Pointer[former]
}

// openHandle returns the store at a location, and opens it if need be. It must be released.
func (l *ledger) openHandle(at location) (*storeHandle, error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	if h := l.open[at.place()]; h != nil {
		retained := h.retain()
		if retained {
			return h, nil
		}
		<-h.closed
	}
	h := &storeHandle{ledger: l, kind: at.kind(), place: at.place(), closed: make(chan struct{})}
	h.at.Store(&at)
	h.lastStats.Store(new(store.Stats))
	opened, err := l.registry.open(at, store.Options{
		Name: l.name, LogLimit: store.LogLimit, Owned: h.owned.Load, OrderOf: l.orderOf,
		Wake: func(target store.Target) { l.inboxes.Wake(h, target) },
	})
	if err != nil {
		return nil, err
	}
	h.Store = opened
	h.users.Store(1)
	// The ledger lasts as long as any of its stores is open.
	l.registry.acquire(l.name)
	l.open[h.place] = h
	return h, nil
}

func (l *ledger) openHandles() []*storeHandle {
	l.opening.Lock()
	defer l.opening.Unlock()
	return slices.Collect(maps.Values(l.open))
}

// reconnect changes how a Redis is reached. Whatever waits to be recorded then goes the new way.
func (h *storeHandle) reconnect(at location) error {
	if h.kind != Redis {
		return nil
	}
	err := h.Store.(interface {
		Reconnect(redisstore.Address) error
	}).Reconnect(at.redis)
	if err == nil {
		h.at.Store(&at)
	}
	return err
}

// retain adds a user, unless the store is closing.
func (h *storeHandle) retain() bool {
	for users := h.users.Load(); users > 0; users = h.users.Load() {
		retained := h.users.CompareAndSwap(users, users+1)
		if retained {
			return true
		}
	}
	return false
}

func (h *storeHandle) release() {
	left := h.users.Add(-1)
	if left > 0 {
		return
	}
	l := h.ledger
	if err := h.Close(); err != nil {
		l.registry.logger().Error("closing a store failed", zap.String("endpoint", l.name), zap.String("store", h.place), zap.Error(err))
	}
	close(h.closed)
	l.opening.Lock()
	if l.open[h.place] == h {
		delete(l.open, h.place)
	}
	l.opening.Unlock()
	l.release()
}

// stats returns the last figures known, along with any error.
func (h *storeHandle) stats(ctx context.Context) (store.Stats, error) {
	stats, err := h.Stats(ctx)
	if err == nil {
		h.lastStats.Store(&stats)
	}
	return *h.lastStats.Load(), err
}

// leftovers counts what the store holds, as this process stops using it. If it is down, the last count stands.
func (h *storeHandle) leftovers(down bool) Stranded {
	if !down {
		_, err := h.stats(h.ledger.registry.deadlines.Next())
		down = err != nil
	}
	return Stranded{Place: h.place, Undelivered: h.lastStats.Load().Undelivered(), Uncertain: down}
}
