package connectverify

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/embedded"
	"caddy-connect-verify/internal/store/redisstore"
)

// location is where an endpoint's data is: in dir, or else on redis.
type location struct {
	name, dir string
	redis     redisstore.Address
}

func (l location) kind() string {
	if l.dir != "" {
		return "embedded"
	}
	return "redis"
}

// place leaves out credentials, so it is fit for a log, and a new password is not a new place.
func (l location) place() string {
	if l.dir != "" {
		return embedded.Path(l.dir, l.name)
	}
	return l.redis.String()
}

func (l location) open() (store.Store, error) {
	if l.dir != "" {
		return embedded.Open(embedded.Options{Dir: l.dir, Name: l.name, LogLimit: store.LogLimit, Logger: caddy.Log().Named(appID)})
	}
	return redisstore.Open(redisstore.Options{Address: l.redis, Name: l.name, LogLimit: store.LogLimit})
}

// holding is an open store. Configs, requests and workers each count as a user,
// and it closes after the last, so a reload neither reopens it nor cuts a call short.
type holding struct {
	store.Store
	location
	wake     chan struct{}
	users    atomic.Int64
	closed   chan struct{}
	accepted acceptances
	// abandoning counts the claims that are being given back.
	abandoning atomic.Int64
}

var holdings = struct {
	sync.Mutex
	open map[location]*holding
}{open: make(map[location]*holding)}

// acquire returns the store at l, opening it if need be.
func acquire(l location) (*holding, error) {
	holdings.Lock()
	defer holdings.Unlock()
	for h := holdings.open[l]; h != nil; h = holdings.open[l] {
		if h.retain() {
			return h, nil
		}
		holdings.Unlock()
		<-h.closed
		holdings.Lock()
	}
	s, err := l.open()
	if err != nil {
		return nil, err
	}
	h := &holding{Store: s, location: l, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	h.accepted.keys = make(map[store.Key]bool)
	h.users.Store(1)
	holdings.open[l] = h
	return h, nil
}

// retain adds a user, unless the store is closing.
func (h *holding) retain() bool {
	for users := h.users.Load(); users > 0; users = h.users.Load() {
		if h.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (h *holding) release() {
	if h.users.Add(-1) > 0 {
		return
	}
	if err := h.Close(); err != nil {
		caddy.Log().Named(appID).Error("closing a store failed", zap.String("store", h.place()), zap.Error(err))
	}
	holdings.Lock()
	defer holdings.Unlock()
	delete(holdings.open, h.location)
	close(h.closed)
}

// awaitClosed waits for every store's last user, for at most limit.
func awaitClosed(limit time.Duration) {
	holdings.Lock()
	open := slices.Collect(maps.Values(holdings.open))
	holdings.Unlock()
	if len(open) > 0 {
		caddy.Log().Named(appID).Info("waiting for running calls to finish and be recorded", zap.Stringer("at_most", limit))
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, h := range open {
		select {
		case <-h.closed:
		case <-ctx.Done():
			caddy.Log().Named(appID).Error("exiting with results unrecorded; their events may reach the app again", zap.String("endpoint", h.name))
		}
	}
}
