package connectverify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/embedded"
	"caddy-connect-verify/internal/store/redisstore"
)

// A config change must strand nothing. An endpoint goes on draining the stores
// that it has moved away from, and stores with no endpoint are reported.

const (
	surveyInterval = 30 * time.Second
	// lockPatience outlasts another process's look at a store that it does not serve.
	lockPatience = 2 * time.Second
)

// openStores opens the endpoint's store, and its embedded one if it has moved to Redis.
func (e *endpoint) openStores() error {
	local := location{name: e.options.Name, dir: e.options.DataDir}
	locations := []location{local}
	if e.options.Redis != nil {
		locations = []location{{name: e.options.Name, redis: *e.options.Redis}}
		if slices.Contains(embedded.Names(local.dir), local.name) {
			locations = append(locations, local)
		}
	}
	for i, l := range locations {
		h, err := acquire(l)
		for started := time.Now(); errors.Is(err, embedded.ErrLocked) && time.Since(started) < lockPatience; h, err = acquire(l) {
			time.Sleep(lockPatience / 20)
		}
		switch {
		case err == nil:
			e.stores = append(e.stores, h)
		case i > 0 && errors.Is(err, embedded.ErrLocked):
			e.logger.Warn("another process has this endpoint's former store open, so that one must drain it", zap.String("store", l.place()))
		default:
			return fmt.Errorf("opening the store at %s: %w", l.place(), err)
		}
	}
	return nil
}

// inherit takes over the stores that the previous config used and this one does not name.
func (a *App) inherit(previous *App) {
	a.strays = slices.DeleteFunc(previous.strayLocations(), func(l location) bool { return a.endpoint(l.name) != nil })
	for _, old := range previous.endpoints {
		e := a.endpoint(old.options.Name)
		for i, h := range old.stores {
			switch {
			case e == nil:
				a.strays = append(a.strays, h.location)
			case slices.ContainsFunc(e.stores, func(mine *holding) bool { return mine.place() == h.place() }):
			case h.dir != "" || e.worthKeeping(h, i == 0):
				h.retain()
				e.stores = append(e.stores, h)
			}
		}
	}
}

func heldIn(s store.Store) (int, error) {
	stats, err := s.Stats(store.Deadline())
	return stats.Held(), err
}

// worthKeeping decides on a former Redis. One that was current until now may
// yet get an event from the previous config.
func (e *endpoint) worthKeeping(h *holding, wasCurrent bool) bool {
	held, err := heldIn(h)
	if err != nil {
		e.logger.Warn("the endpoint's former store is unavailable; if it holds events, point the endpoint at it again to deliver them",
			zap.String("store", h.place()), zap.Error(err))
	}
	return err == nil && (held > 0 || wasCurrent)
}

// warnOfLeftovers reports what no later config will see: it has no
// connect_verify at all, or it is a new process that knows only the named stores.
func (a *App) warnOfLeftovers() {
	for _, e := range a.endpoints {
		for i, h := range e.stores {
			if caddy.Exiting() && (i == 0 || h.dir == e.options.DataDir) {
				continue
			}
			if held, _ := heldIn(h); held > 0 {
				e.logger.Warn("events are left in a store that the config no longer names; name it again to deliver them",
					zap.String("store", h.place()), zap.Int("events", held))
			}
		}
	}
}

func (a *App) strayLocations() []location {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.strays)
}

// watch looks for strays, and logs each problem of the status when it appears.
func (a *App) watch() {
	empty, logged := make(map[location]bool), make(map[[2]string]bool)
	for {
		a.findStrays(empty)
		logged = a.logProblems(logged)
		select {
		case <-a.working.Done():
			return
		case <-time.After(surveyInterval):
		}
	}
}

func (a *App) findStrays(empty map[location]bool) {
	candidates := a.strayLocations()
	for _, e := range a.endpoints {
		candidates = append(candidates, e.neighbours()...)
	}
	var strays []location
	for _, l := range candidates {
		if empty[l] || a.endpoint(l.name) != nil || slices.ContainsFunc(strays, func(s location) bool { return s.name == l.name && s.place() == l.place() }) {
			continue
		}
		// It is opened only for a moment, since it may belong to a process that is restarting.
		h, err := acquire(l)
		if err != nil {
			continue
		}
		held, err := heldIn(h)
		// Another user may be a call of the previous config, which has yet to store its event.
		empty[l] = held == 0 && err == nil && h.users.Load() == 1
		if !empty[l] {
			strays = append(strays, l)
		}
		h.release()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.strays = strays
}

// neighbours are the stores beside the endpoint's own that nothing may be serving.
func (e *endpoint) neighbours() (found []location) {
	for _, name := range embedded.Names(e.options.DataDir) {
		found = append(found, location{name: name, dir: e.options.DataDir})
	}
	if shared, ok := e.stores[0].Store.(*redisstore.Store); ok {
		ctx, cancel := context.WithTimeout(e.app.working, store.Timeout)
		defer cancel()
		names, _ := shared.Unserved(ctx) // the status reports a Redis that is down
		for _, name := range names {
			found = append(found, location{name: name, redis: e.stores[0].redis})
		}
	}
	return found
}

func (a *App) logProblems(logged map[[2]string]bool) map[[2]string]bool {
	endpoints, release := a.adminEndpoints()
	defer release()
	current := make(map[[2]string]bool)
	for _, e := range endpoints {
		ctx, cancel := context.WithTimeout(a.working, store.Timeout)
		for _, problem := range e.Status(ctx).Problems {
			key := [2]string{e.Name, problem}
			if current[key] = true; !logged[key] && a.working.Err() == nil {
				a.logger.Warn(problem, zap.String("endpoint", e.Name))
			}
		}
		cancel()
	}
	return current
}
