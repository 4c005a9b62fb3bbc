package admin

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"caddy-connect-verify/internal/sender"
	"caddy-connect-verify/internal/store"
)

// maxText is the longest text to search for, in bytes.
const maxText = 1000

// searchToChange is search, among the endpoints that the selection may change.
func (s Selection) searchToChange(ctx context.Context, all []Endpoint) (search, error) {
	endpoints, err := changeable(all, s.Endpoint)
	if err != nil {
		return search{}, err
	}
	return s.search(ctx, endpoints)
}

// search turns the selection's filters into a search of those of the endpoints that they can apply to.
// Every route goes through here, so that none answers for an endpoint that could not have had a match.
func (s Selection) search(ctx context.Context, endpoints []Endpoint) (search, error) {
	filter, err := s.filter()
	if err != nil {
		return search{}, err
	}
	narrowed := search{endpoints: endpoints, filter: filter, text: s.Contains}
	for _, name := range []string{s.Target, s.To} {
		narrowed.endpoints, err = withTarget(ctx, narrowed.endpoints, name)
		if err != nil {
			return search{}, err
		}
	}
	if s.Workspace != "" {
		narrowed.endpoints, narrowed.caveats, err = withWorkspaces(narrowed.endpoints)
	}
	if s.Contains != "" && !slices.ContainsFunc(filter.States, store.State.Undelivered) {
		_, forgetful := split(narrowed.endpoints, func(e Endpoint) bool { return e.Mode == ModeRemoved || e.Retention.Payloads > 0 })
		narrowed.caveats = addCaveat(narrowed.caveats, NoKeep, forgetful,
			"There is no `keep` at %s, so only the bodies of waiting events and dead letters are held there.")
	}
	stranded, _ := split(narrowed.endpoints, func(e Endpoint) bool { return len(e.Stranded) > 0 })
	narrowed.caveats = addCaveat(narrowed.caveats, StrandedStore, stranded,
		"Events of %s were left in a store that the config no longer names, and are not covered.")
	return narrowed, err
}

func (s Selection) filter() (store.Filter, error) {
	filter := store.Filter{Workspace: s.Workspace, Since: s.Since, Until: s.Until}
	if !s.Until.IsZero() && s.Until.Before(s.Since) {
		return filter, fail(http.StatusBadRequest, "until is before since, so nothing can match")
	}
	if len(s.Contains) > maxText || !utf8.ValidString(s.Contains) || strings.ContainsRune(s.Contains, 0) {
		return filter, fail(http.StatusBadRequest, "contains takes up to %d bytes of UTF-8 text, with no NUL", maxText)
	}
	if s.Type != "" {
		filter.Type = sender.Pattern(s.Type)
	}
	if s.Target != "" {
		filter.Targets = []store.Target{store.TargetNamed(s.Target)}
	}
	if s.State == "" {
		return filter, nil
	}
	i := slices.IndexFunc(store.States, func(state store.State) bool { return state.String() == s.State })
	if i < 0 {
		return filter, fail(http.StatusBadRequest, "state %q is unknown: use delivered, failed, waiting, dead, ignored or superseded", s.State)
	}
	filter.States = []store.State{store.States[i]}
	return filter, nil
}

// withTarget narrows to the endpoints that have a target of this name or once had one, if a name is given.
func withTarget(ctx context.Context, endpoints []Endpoint, name string) ([]Endpoint, error) {
	if name == "" {
		return endpoints, nil
	}
	type pair struct{ endpoint, target string }
	known, gaps, _ := gather(ctx, endpoints, func(ctx context.Context, s endpointStore) (known []pair, _ error) {
		stats, err := s.store.Stats(ctx)
		for target := range stats.Targets {
			known = append(known, pair{s.endpoint.Name, target.String()})
		}
		return known, err
	})
	having, _ := split(endpoints, func(e Endpoint) bool {
		return e.hasTarget(store.TargetNamed(name)) || slices.Contains(known, pair{e.Name, name})
	})
	if len(having) > 0 {
		return having, nil
	}
	if len(gaps) > 0 {
		return nil, fmt.Errorf("the config has no target %q, and it is unknown whether it once had: %w", name, errorOf(gaps))
	}
	names := make(map[string]bool)
	for _, e := range endpoints {
		if e.namesTargets() {
			for _, config := range e.Config.Targets {
				names[config.Target.String()] = true
			}
		}
	}
	return nil, fail(http.StatusNotFound, "there is no target %q at %s; the targets are: %s",
		name, namesOf(endpoints), listOf(slices.Sorted(maps.Keys(names))))
}

// withWorkspaces narrows to the endpoints that know their events' workspaces, and names the others.
func withWorkspaces(endpoints []Endpoint) ([]Endpoint, []Caveat, error) {
	knowing, others := split(endpoints, func(e Endpoint) bool {
		if e.Mode == ModeRemoved {
			return true
		}
		hasRule, _ := e.Checker.WorkspaceRule()
		return hasRule
	})
	if len(knowing) == 0 && len(others) > 0 {
		message := fmt.Sprintf("there is no workspace rule at %s, so it is unknown which workspace an event is about; "+
			"add a line such as `workspace body data.customer` to the sender's block, or search the bodies for the text", namesOf(others))
		return nil, nil, failure{status: http.StatusConflict, code: NoWorkspaceRule, message: message}
	}
	caveats := addCaveat(nil, NoWorkspaceRule, others, "There is no workspace rule at %s, so the events there are not covered.")
	removed, _ := split(knowing, func(e Endpoint) bool { return e.Mode == ModeRemoved })
	return knowing, withRuleUnknown(caveats, removed), nil
}

func withRuleUnknown(caveats []Caveat, removed []Endpoint) []Caveat {
	return addCaveat(caveats, RuleUnknown, removed,
		"The config no longer has %s, so an event that was stored there without its workspace is not covered.")
}

// addCaveat adds one if it concerns any endpoint. The format takes the endpoints' names.
func addCaveat(caveats []Caveat, code string, endpoints []Endpoint, format string) []Caveat {
	if len(endpoints) == 0 {
		return caveats
	}
	return append(caveats, Caveat{Code: code, Endpoints: endpointNames(endpoints), Text: fmt.Sprintf(format, namesOf(endpoints))})
}

// After a workspace rule changes, the stored events get their new workspaces in the background.
// A listing waits a moment for that and then reports a gap. A change waits longer and then fails.
const (
	listLabelsTimeout   = time.Second
	changeLabelsTimeout = 20 * time.Second
)

// awaitLabels returns a gap for each endpoint where a search by workspace could still miss events.
func (s search) awaitLabels(ctx context.Context, timeout time.Duration) (gaps []Gap) {
	if s.filter.Workspace == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, e := range s.endpoints {
		if e.Mode == ModeRemoved {
			continue
		}
		if err := e.AwaitLabels(ctx); err != nil {
			gaps = append(gaps, Gap{e.Name, e.Current.Place, err.Error()})
		}
	}
	return gaps
}

// requireLabels is awaitLabels for a change, which must not pass for a whole one.
func (s search) requireLabels(ctx context.Context) error {
	if gaps := s.awaitLabels(ctx, changeLabelsTimeout); len(gaps) > 0 {
		return fmt.Errorf("this step changed nothing, because %w", errorOf(gaps))
	}
	return nil
}
