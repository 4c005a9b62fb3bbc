package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Stranded is a Redis that an earlier process left events in, and that this one has no address for.
type Stranded struct {
	Place string `json:"place"`
	// Undelivered is how many events were left there. If Uncertain, the process could not count them, and there may be more.
	Undelivered int  `json:"undelivered"`
	Uncertain   bool `json:"uncertain"`
}

// storeHistory is a file in data_dir that lists the Redis servers which may hold an endpoint's events. It has no
// passwords, so a later process cannot drain a server that has left the config, but it can say that events are there.
type storeHistory struct {
	mu sync.Mutex
	// path is empty until a config has started.
	path    string
	entries map[string]historyEntry
	// compared says that the stores in use have been compared with the entries, so the others are known to be stranded.
	compared bool
}

type historyEntry struct {
	Stranded
	// ID is a value in the store. Another address with the same one leads to that store, or to a copy of it.
	ID string `json:"id"`
}

const storeIDKey = "store_id"

func (sh *storeHistory) load(dir, name string) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	path := filepath.Join(dir, url.QueryEscape(name)+".stores")
	if path == sh.path {
		return
	}
	sh.path, sh.entries = path, make(map[string]historyEntry)
	content, _ := os.ReadFile(path)
	_ = json.Unmarshal(content, &sh.entries) // most endpoints have no such file
}

// change edits the entries and saves them. Without a folder to write to, a later process only knows less.
func (sh *storeHistory) change(edit func(entries map[string]historyEntry)) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.path == "" {
		return
	}
	before := maps.Clone(sh.entries)
	edit(sh.entries)
	content, _ := json.Marshal(sh.entries) // it has only text and numbers
	switch {
	case maps.Equal(before, sh.entries):
	case len(sh.entries) == 0:
		_ = os.Remove(sh.path)
	default:
		_ = os.MkdirAll(filepath.Dir(sh.path), 0o700)
		_ = os.WriteFile(sh.path, content, 0o600)
	}
}

// noteInUse lists a store that may get events from now on, and drops the entries that were other addresses of it.
func (sh *storeHistory) noteInUse(ctx context.Context, h *storeHandle) error {
	sh.change(func(entries map[string]historyEntry) {
		entries[h.place] = historyEntry{Stranded{Place: h.place, Uncertain: true}, entries[h.place].ID}
	})
	if _, err := h.SwapMeta(ctx, storeIDKey, "", rand.Text()); err != nil {
		return err
	}
	values, err := h.ReadMeta(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	sh.change(func(entries map[string]historyEntry) {
		maps.DeleteFunc(entries, func(place string, entry historyEntry) bool {
			return entry.ID == values[storeIDKey] && !h.ledger.uses(place)
		})
		entries[h.place] = historyEntry{Stranded{Place: h.place, Uncertain: true}, values[storeIDKey]}
	})
	return nil
}

func (sh *storeHistory) lists(place string) bool {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	_, listed := sh.entries[place]
	return listed
}

// noteLeft records what a listed store holds, unless a later config has put it back in use.
func (sh *storeHistory) noteLeft(left Stranded, l *ledger) {
	sh.change(func(entries map[string]historyEntry) {
		entry, listed := entries[left.Place]
		switch {
		case !listed || l.uses(left.Place):
		case left.Undelivered == 0 && !left.Uncertain:
			delete(entries, left.Place)
		default:
			entries[left.Place] = historyEntry{left, entry.ID}
		}
	})
}

func (sh *storeHistory) forget(place string) {
	sh.change(func(entries map[string]historyEntry) { delete(entries, place) })
}

func (sh *storeHistory) markCompared() {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.compared = true
}

// stranded lists the entries of the stores that are not open.
func (l *ledger) stranded() (all []Stranded) {
	open := l.openHandles()
	l.history.mu.Lock()
	defer l.history.mu.Unlock()
	for _, place := range slices.Sorted(maps.Keys(l.history.entries)) {
		if l.history.compared && !slices.ContainsFunc(open, func(h *storeHandle) bool { return h.place == place }) {
			all = append(all, l.history.entries[place].Stranded)
		}
	}
	return all
}

func (l *ledger) uses(place string) bool {
	return slices.ContainsFunc(*l.stores.Load(), func(h *storeHandle) bool { return h.place == place })
}
