package store

import (
	"bytes"
	"context"
	"slices"
	"time"
)

// Filter narrows the delivery log. A zero field matches everything.
type Filter struct {
	States              []State
	ID, Type, Workspace string
	Since               time.Time
}

// Matches reports whether the filter takes r.
func (f Filter) Matches(r Record) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, r.State)) &&
		(f.ID == "" || f.ID == r.ID) &&
		(f.Type == "" || f.Type == r.Type) &&
		(f.Workspace == "" || f.Workspace == r.Workspace) &&
		!r.Position.Time().Before(f.Since)
}

// facet picks the narrowest index that lists all that the filter takes.
func (f Filter) facet() Facet {
	switch {
	case f.ID != "":
		return facetOf('i', f.ID)
	case f.Workspace != "":
		return facetOf('w', f.Workspace)
	case f.Type != "":
		return facetOf('t', f.Type)
	}
	return Facet{}
}

// NewestFirst orders positions.
func NewestFirst(a, b Position) int { return bytes.Compare(b[:], a[:]) }

// scanBudget is how many entries a page may pass over. Only a filter on both
// workspace and type can reach it.
const scanBudget = 2000

// List returns up to limit matching records from before the given position,
// newest first, and the position to go on from, which is zero at the end.
func List(ctx context.Context, s Store, filter Filter, before Position, limit int) (page []Record, next Position, _ error) {
	states := filter.States
	if len(states) == 0 {
		states = States
	}
	if filter.ID != "" {
		direct, err := s.Records(ctx, []Key{KeyOf(filter.ID)})
		if err != nil {
			return nil, next, err
		}
		if len(direct) == 1 && filter.Matches(direct[0]) && NewestFirst(before, direct[0].Position) < 0 {
			return direct, next, nil
		}
	}
	for step, scanned := limit, 0; scanned < scanBudget; step, scanned = max(limit, scanBudget/4), scanned+step {
		positions, err := s.Scan(ctx, states, filter.facet(), before, step+1)
		if err != nil {
			return nil, next, err
		}
		positions = slices.DeleteFunc(positions, func(p Position) bool { return p.Time().Before(filter.Since) })
		slices.SortFunc(positions, NewestFirst)
		positions = slices.Compact(positions)
		more := len(positions) > step
		positions = positions[:min(len(positions), step)]
		records, err := recordsAt(ctx, s, positions)
		if err != nil {
			return nil, next, err
		}
		page = append(page, slices.DeleteFunc(records, func(r Record) bool { return !filter.Matches(r) })...)
		switch {
		case len(page) > limit, len(page) == limit && more:
			return page[:limit], page[limit-1].Position, nil
		case !more:
			return page, next, nil
		}
		before = positions[step-1]
	}
	return page, before, nil
}

func recordsAt(ctx context.Context, s Store, positions []Position) ([]Record, error) {
	keys := make([]Key, len(positions))
	for i, position := range positions {
		keys[i] = position.Key()
	}
	records, err := s.Records(ctx, keys)
	slices.SortFunc(records, func(a, b Record) int { return NewestFirst(a.Position, b.Position) })
	return records, err
}
