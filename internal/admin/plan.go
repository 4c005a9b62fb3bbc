package admin

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"caddy-connect-verify/internal/store"
)

const changedSince = "it has changed since it was counted"

// plan is one call's share of an action: the deliveries that it has chosen so far, and what it will report.
type plan struct {
	action
	search
	selection Selection

	chosen []entry
	// names has the id or key by which the caller asked for a delivery.
	names map[store.Key]string
	// effects is set by a replay, for each chosen delivery.
	effects map[entryKey]replayEffect
	result  Result
}

// entryKey tells apart the entries of a plan.
type entryKey struct {
	endpointStore
	key store.Key
}

func (e entry) entryKey() entryKey { return entryKey{e.endpointStore, e.Key} }

// choose finds the deliveries that one call acts on.
func (a action) choose(ctx context.Context, all []Endpoint, selection Selection) (*plan, error) {
	if err := a.check(selection); err != nil {
		return nil, err
	}
	s, err := selection.searchToChange(ctx, all)
	if err != nil {
		return nil, err
	}
	// An id or a customer says enough, wherever the events came in.
	if !selection.namesEvents() && selection.Tickets == nil && selection.Workspace == "" && len(s.endpoints) > 1 {
		return nil, errWhichEndpoint(s.endpoints)
	}
	if err := s.requireLabels(ctx); err != nil {
		return nil, err
	}
	p := &plan{action: a, search: s, selection: selection, names: make(map[store.Key]string), result: NewResult()}
	p.result.Caveats = s.caveats
	switch {
	case selection.Tickets != nil:
		err = p.chooseTickets(ctx)
	case selection.namesEvents():
		err = p.chooseNamed(ctx, all)
	default:
		if selection.Endpoint == "" && selection.Workspace != "" && selection.Cursor == "" {
			p.noteRemoved(ctx, all)
		}
		err = p.chooseAll(ctx)
	}
	return p, cmp.Or(p.checkStores(), err)
}

func (s Selection) namesEvents() bool { return len(s.IDs)+len(s.Keys) > 0 }

// checkStores keeps a part of the work from passing for all of it. Only a former store, which may never be back, can be left out.
func (p *plan) checkStores() error {
	for _, e := range p.endpoints {
		for _, s := range e.Stores {
			if err := e.failed[s]; err != nil {
				return fmt.Errorf("this step changed nothing, because the store of %s at %s cannot be read: %w", e.Name, s.Place, err)
			}
		}
	}
	return nil
}

// chooseAll takes the next page.
func (p *plan) chooseAll(ctx context.Context) error {
	if len(p.filter.States) == 0 {
		p.filter.States = p.usual
	} else if !slices.Contains(p.states, p.filter.States[0]) {
		return fail(http.StatusBadRequest, "%s does nothing to %s events", p.name, p.filter.States[0])
	}
	end, err := p.resume(ctx)
	if err != nil {
		return err
	}
	page, err := p.pageOfEvents(ctx, MaxPage)
	if len(page.entries) > 0 {
		p.result.From = cursorOf(end)
	}
	if page.more() {
		p.result.Next = cursorOf(end) + cursorOf(page.next)
	}
	p.chosen = slices.DeleteFunc(page.entries, func(e entry) bool { return !p.selects(e) })
	p.result.Searched = page.searched
	p.result.Gaps = append(p.result.Gaps, page.gaps...)
	return err
}

// resume sets the search to go on from the cursor, which has the position at which the work ends, and then the one that it has reached.
func (p *plan) resume(ctx context.Context) (end store.Position, _ error) {
	p.direction = store.Forward
	cursor := p.selection.Cursor
	if cursor == "" {
		err := p.stopAtPresent(ctx)
		return store.PositionOf(max(p.filter.Until.Add(time.Microsecond-1).UnixMicro(), 0), store.Key{}), err
	}
	half := min(hex.EncodedLen(len(end)), len(cursor))
	if !decodeHex(end[:], cursor[:half]) || len(cursor) > half && !decodeHex(p.from[:], cursor[half:]) {
		return end, errBadCursor
	}
	p.stopAt(end.Time())
	return end, nil
}

// noteRemoved names the endpoints that have or may have some of a customer's events, but are left alone unless they are named.
func (p *plan) noteRemoved(ctx context.Context, all []Endpoint) {
	removed, _ := split(all, func(e Endpoint) bool { return e.Mode == ModeRemoved })
	having, gaps, _ := gather(ctx, removed, func(ctx context.Context, from endpointStore) ([]Gap, error) {
		records, _, err := store.List(ctx, from.store, store.Filter{Workspace: p.filter.Workspace}, store.End, 1)
		return slices.Repeat([]Gap{from.gap("this endpoint has left the config, so it is changed only if you name it")}, len(records)), err
	})
	p.result.Gaps = slices.Concat(having, gaps)
	p.result.Caveats = withRuleUnknown(p.result.Caveats, removed)
}

// selects applies the selection's filters.
func (p *plan) selects(e entry) bool {
	return p.matches(e) && (p.selection.AsOf.IsZero() || !e.lastQueued().After(p.selection.AsOf))
}

func (p *plan) chooseTickets(ctx context.Context) error {
	wanted, keys := make(map[string]bool), make(map[store.Key]bool)
	for _, ticket := range p.selection.Tickets {
		key, err := keyOfTicket(ticket)
		if err != nil {
			return err
		}
		wanted[ticket] = true
		keys[key] = true
	}
	found, err := withKeys(ctx, p.endpoints, slices.Collect(maps.Keys(keys))...)
	for _, e := range found.entries {
		ticket := e.ticket(p.selection.To)
		if wanted[ticket] && slices.Contains(p.states, e.State) {
			p.chosen = append(p.chosen, e)
			delete(wanted, ticket)
		}
	}
	p.result.Gaps = found.gaps
	if len(wanted) > 0 {
		p.result.Left[changedSince] = len(wanted)
	}
	return err
}

func (p *plan) chooseNamed(ctx context.Context, all []Endpoint) error {
	for i, name := range slices.Concat(p.selection.IDs, p.selection.Keys) {
		id, key := name, ""
		if i >= len(p.selection.IDs) {
			id, key = "", name
		}
		found, err := p.resolve(ctx, id, key)
		if err != nil {
			return err
		}
		p.result.Gaps = found.gaps
		matching := slices.DeleteFunc(slices.Clone(found.entries), func(e entry) bool { return !p.selects(e) })
		fit := slices.DeleteFunc(slices.Clone(matching), func(e entry) bool { return !slices.Contains(p.states, e.State) })
		having := endpointsOf(fit)
		switch {
		case len(found.entries) == 0:
			p.result.Skipped[name] = p.whyAbsent(ctx, all, id)
		case len(matching) == 0:
			p.result.Skipped[name] = "it does not match the filters"
		case len(fit) == 0:
			p.result.Skipped[name] = p.whyNot
		case len(having) > 1 && p.filter.Workspace == "":
			p.result.Skipped[name] = "several endpoints have this event; name one of: " + namesOf(having)
		default:
			p.chooseAs(name, fit)
		}
	}
	return nil
}

// chooseAs takes the deliveries of one id or key, unless an earlier name has taken them.
func (p *plan) chooseAs(name string, entries []entry) {
	for _, e := range entries {
		if _, twice := p.names[e.Key]; !twice {
			p.chosen = append(p.chosen, e)
		}
	}
	for _, e := range entries {
		p.names[e.Key] = name
	}
}

// whyAbsent says why an id is at none of the endpoints that the plan may change.
func (p *plan) whyAbsent(ctx context.Context, all []Endpoint, id string) string {
	if elsewhere, _ := find(ctx, all, id, ""); len(elsewhere.entries) > 0 {
		return "it is at another endpoint; name one of: " + namesOf(endpointsOf(elsewhere.entries))
	}
	return whatBecameOf(ctx, all, id)
}

// resolve is find, with the ids that outlive their log entries and can still be forgotten.
func (p *plan) resolve(ctx context.Context, id, key string) (found, error) {
	logged, err := find(ctx, p.endpoints, id, key)
	if err != nil || len(logged.entries) > 0 || p.change != store.Forget || id == "" {
		return logged, err
	}
	record := store.Record{Event: store.Event{Key: store.KeyOf(id), ID: id}, State: store.Delivered}
	logged.entries, logged.gaps, err = gather(ctx, p.endpoints, func(ctx context.Context, from endpointStore) ([]entry, error) {
		status, err := from.statusOf(ctx, record.Key)
		if !status.Seen {
			return nil, err
		}
		return []entry{{record, from}}, nil
	})
	return logged, err
}

// take empties the chosen deliveries, for the caller to put back those that it keeps.
func (p *plan) take() []entry {
	entries := p.chosen
	p.chosen = nil
	return entries
}

// leave reports a delivery that the plan does not change. The reason names its target, unless the action is on whole events.
func (p *plan) leave(e entry, reason string) {
	if target := e.targetName(); target != "" && !p.wholeEvents {
		reason = "for target " + target + ", " + reason
	}
	name, isNamed := p.names[e.Key]
	earlier := p.result.Skipped[name]
	switch {
	case !isNamed:
		p.result.Left[reason]++
	case earlier == "":
		p.result.Skipped[name] = reason
	case !strings.Contains(earlier, reason):
		p.result.Skipped[name] = earlier + ". And " + reason
	}
}
