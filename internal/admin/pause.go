package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"caddy-connect-verify/internal/ledger"
	"caddy-connect-verify/internal/store"
)

func pause(ctx context.Context, all []Endpoint, selection Selection) (any, error) {
	if err := selection.checkPause(); err != nil {
		return nil, err
	}
	s, err := selection.searchToChange(ctx, all)
	if err != nil {
		return nil, err
	}
	inboxes, inline := split(s.endpoints, func(e Endpoint) bool { return e.Mode == ModeInbox || e.Mode == ModeInline && e.Config.TakesOver })
	switch {
	case selection.Workspace == "" && len(s.endpoints) > 1:
		return nil, errWhichEndpoint(s.endpoints)
	case s.endpoints[0].Mode == ModeRemoved:
		return nil, fail(http.StatusConflict, "%s has left the config, so nothing here delivers its events", namesOf(s.endpoints))
	case len(inboxes) == 0:
		return nil, fail(http.StatusConflict, "%s has no inbox to hold deliveries in; add `inbox` to its directive", namesOf(inline))
	case selection.Target != "" && inboxes[0].nameOf(store.TargetNamed(selection.Target)) == "":
		return nil, fail(http.StatusConflict, "%s names no targets; leave out the target to pause its inbox", namesOf(inboxes))
	}
	s.endpoints = inboxes
	if err := s.requireLabels(ctx); err != nil {
		return nil, err
	}
	changed, err := changeStores(ctx, inboxes, func(ctx context.Context, s *ledger.StoreView, before store.Stats) (bool, error) {
		return !selection.isPaused(before), selection.setPause(ctx, s, true)
	})
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("Paused %s at %s.", selection.subject(), namesOf(inboxes))
	if len(changed) == 0 {
		summary = fmt.Sprintf("Nothing changed: %s was already paused at %s.", selection.subject(), namesOf(inboxes))
	}
	if selection.Workspace != "" && s.findsNothing(ctx) {
		summary += " No event in the log has this workspace so far."
	}
	caveats := addCaveat(s.caveats, NoInbox, inline, "There is no inbox at %s, so the events there still reach the app.")
	takingOver, _ := split(inboxes, func(e Endpoint) bool { return e.Mode == ModeInline })
	caveats = addCaveat(caveats, NoInbox, takingOver,
		"New events at %s still reach the app inline. The pause holds only those that the inbox takes over after a failed call.")
	return Applied{Summary: summary, Caveats: caveats, Status: status(ctx, inboxes)}, nil
}

// findsNothing reports whether it is certain that no event matches, which for a workspace may mean that it is misspelt.
func (s search) findsNothing(ctx context.Context) bool {
	s.from = s.direction.Start()
	page, err := s.page(ctx, 1)
	return err == nil && len(page.entries)+len(page.gaps) == 0 && !page.more()
}

// resume asks less than pause does: an endpoint may have lost its inbox or its workspace rule during the pause.
func resume(ctx context.Context, all []Endpoint, selection Selection) (any, error) {
	if err := selection.checkPause(); err != nil {
		return nil, err
	}
	endpoints, err := changeable(all, selection.Endpoint)
	if err != nil {
		return nil, err
	}
	endpoints, err = withTarget(ctx, endpoints, selection.Target)
	if err != nil {
		return nil, err
	}
	if selection.Workspace == "" && len(endpoints) > 1 {
		return nil, errWhichEndpoint(endpoints)
	}
	emptied := selection.Workspace+selection.Target == "" && endpoints[0].cameBackEmpty(ctx)
	changed, err := changeStores(ctx, endpoints, selection.lift)
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("Resumed %s at %s.", selection.subject(), namesOf(changed))
	if len(changed) == 0 {
		summary = fmt.Sprintf("There was no pause of %s to lift at %s.", selection.subject(), namesOf(endpoints))
	}
	if emptied {
		summary = "The store that came back empty takes events again, without the data that it lost. " + summary
	}
	return Applied{Summary: summary, Caveats: selection.otherPauses(ctx, endpoints), Status: status(ctx, endpoints)}, nil
}

func (e Endpoint) cameBackEmpty(ctx context.Context) bool {
	if e.Mode == ModeRemoved {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	_, err := e.Current.Check(ctx, e.Config.Durability)
	return errors.Is(err, store.ErrEmptied)
}

// lift ends the selection's pause. That of the whole inbox takes the targets' with it, and accepts a loss of the store's data.
func (s Selection) lift(ctx context.Context, from *ledger.StoreView, before store.Stats) (changed bool, _ error) {
	if err := s.setPause(ctx, from, false); err != nil || s.Workspace != "" || s.Target != "" {
		return s.isPaused(before), err
	}
	targets := pausedTargets(before)
	for _, name := range targets {
		if err := from.PauseTarget(ctx, store.TargetNamed(name), false); err != nil {
			return false, err
		}
	}
	return before.Paused || len(targets) > 0, from.AcceptLoss(ctx)
}

// otherPauses names the pauses that still hold some of the events that a resume was for.
func (s Selection) otherPauses(ctx context.Context, endpoints []Endpoint) []Caveat {
	caveats, _, _ := gather(ctx, endpoints, func(ctx context.Context, from endpointStore) (caveats []Caveat, _ error) {
		if from.store != from.endpoint.Stores[0] {
			return nil, nil
		}
		stats, err := from.store.Stats(ctx)
		add := func(applies bool, text string) {
			if applies {
				name := from.endpoint.Name
				caveats = append(caveats, Caveat{Code: StillPaused, Endpoints: []string{name}, Text: "At " + name + ", " + text + "."})
			}
		}
		targets := pausedTargets(stats)
		add(stats.Paused, "the whole inbox is still paused, so nothing is sent yet")
		add(s.Target == "" && len(targets) > 0, "these targets are still paused: "+listOf(targets))
		add(s.Workspace == "" && len(stats.PausedWorkspaces) > 0, "these workspaces are still paused: "+listOf(stats.PausedWorkspaces))
		return caveats, err
	})
	return caveats
}

func pausedTargets(stats store.Stats) (names []string) {
	for _, target := range slices.Sorted(maps.Keys(stats.Targets)) {
		if stats.Targets[target].Paused {
			names = append(names, target.String())
		}
	}
	return names
}

func (s Selection) checkPause() error {
	switch {
	case !s.hasOnly(Selection{Endpoint: s.Endpoint, Workspace: s.Workspace, Target: s.Target}):
		return fail(http.StatusBadRequest, "pause and resume take only endpoint and workspace, or endpoint and target; leave out the rest")
	case s.Workspace != "" && s.Target != "":
		return fail(http.StatusBadRequest, "the pause of a workspace covers all targets; give a workspace or a target, not both")
	}
	return nil
}

// hasOnly reports whether the selection has nothing but the fields of allowed. All says nothing more, so it may be set.
func (s Selection) hasOnly(allowed Selection) bool {
	allowed.All = s.All
	return reflect.DeepEqual(s, allowed)
}

// subject is what a pause or a resume is of.
func (s Selection) subject() string {
	switch {
	case s.Workspace != "":
		return "workspace " + s.Workspace
	case s.Target != "":
		return "target " + s.Target
	}
	return "the inbox"
}

func (s Selection) isPaused(stats store.Stats) bool {
	switch {
	case s.Workspace != "":
		return slices.Contains(stats.PausedWorkspaces, s.Workspace)
	case s.Target != "":
		return stats.Targets[store.TargetNamed(s.Target)].Paused
	}
	return stats.Paused
}

func (s Selection) setPause(ctx context.Context, at *ledger.StoreView, paused bool) error {
	if s.Target != "" {
		return at.PauseTarget(ctx, store.TargetNamed(s.Target), paused)
	}
	return at.Pause(ctx, s.Workspace, paused)
}

// storeChange changes one store, given its figures from before, and reports whether that made a difference.
type storeChange func(ctx context.Context, s *ledger.StoreView, before store.Stats) (bool, error)

// changeStores returns the endpoints at which the change made a difference.
func changeStores(ctx context.Context, endpoints []Endpoint, change storeChange) (changed []Endpoint, _ error) {
	for _, e := range endpoints {
		differs := false
		for _, s := range e.Stores {
			limited, cancel := context.WithTimeout(ctx, 2*store.Timeout)
			before, _ := s.Stats(limited) // the last figures known serve
			here, err := change(limited, s, before)
			cancel()
			if err != nil {
				return nil, unconfirmed(fmt.Errorf("endpoint %s: %w", e.Name, err))
			}
			differs = differs || here
		}
		if differs {
			changed = append(changed, e)
		}
	}
	return changed, nil
}

// probe tries the app at once for each type that is in an outage at this instance.
func probe(ctx context.Context, all []Endpoint, selection Selection) (any, error) {
	endpoints, err := changeable(all, selection.Endpoint)
	if err != nil {
		return nil, err
	}
	for _, e := range endpoints {
		e.ProbeNow()
	}
	const summary = "This instance tries each outage again now, unless a pause or a rate holds its events."
	return Applied{Summary: summary, Status: status(ctx, endpoints)}, nil
}
