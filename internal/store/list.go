package store

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Filter narrows the delivery log. A zero field matches everything.
type Filter struct {
	States        []State
	ID, Workspace string
	Targets       []Target
	// Type matches the type, or type.subtype.
	Type *regexp.Regexp
	// Since is the first moment that matches, and Until is the first that does not.
	Since, Until time.Time
}

// Matches reports whether the filter takes r.
func (f Filter) Matches(r Record) bool {
	arrived := time.UnixMicro(r.Arrived)
	return (len(f.States) == 0 || slices.Contains(f.States, r.State)) &&
		(f.ID == "" || f.ID == r.ID) &&
		(len(f.Targets) == 0 || slices.Contains(f.Targets, r.Target)) &&
		f.matchesType(r.Type, r.Subtype) &&
		(f.Workspace == "" || f.Workspace == r.Workspace) &&
		!arrived.Before(f.Since) && (f.Until.IsZero() || arrived.Before(f.Until))
}

func (f Filter) matchesType(eventType, subtype string) bool {
	return f.Type == nil || f.Type.MatchString(eventType) || subtype != "" && f.Type.MatchString(eventType+"."+subtype)
}

// mayMatch is the part of Matches that an index's entry can answer.
func (f Filter) mayMatch(fullType string) bool {
	eventType, subtype, _ := strings.Cut(fullType, SubtypeMark)
	return f.matchesType(eventType, subtype)
}

// query picks the narrowest indexes that list all that the filter takes.
func (f Filter) query() Query {
	switch {
	case f.ID != "":
		return Query{Key: idKey(f.ID)}
	case f.Workspace != "":
		return Query{Key: WorkspaceKey(f.Workspace), OfWorkspace: true}
	case len(f.States) == 0:
		return Query{States: States, Targets: f.Targets}
	}
	return Query{States: slices.Compact(slices.Sorted(slices.Values(f.States))), Targets: f.Targets}
}

// NewestFirst orders positions.
func NewestFirst(a, b Position) int { return bytes.Compare(b[:], a[:]) }

// Direction is the way in which the log is read.
type Direction bool

// People read the newest events first. Replays and exports need the oldest first.
const (
	Backward Direction = false
	Forward  Direction = true
)

// Compare orders positions as they are read.
func (d Direction) Compare(a, b Position) int {
	if d == Forward {
		return NewestFirst(b, a)
	}
	return NewestFirst(a, b)
}

// Start is the position from which the whole log is read.
func (d Direction) Start() Position {
	if d == Forward {
		return Position{}
	}
	return End
}

// bounds are the positions between which the filter's times lie, in the order in which they are read.
func (d Direction) bounds(f Filter) (from, to Position) {
	// An event is recorded at a whole microsecond, so the times are rounded up to one.
	at := func(t time.Time) Position {
		return PositionOf(max(t.Add(time.Microsecond-1).UnixMicro(), 0), Key{})
	}
	from, to = at(f.Since), End
	if !f.Until.IsZero() {
		to = at(f.Until)
	}
	if d == Forward {
		return from, to
	}
	return to, from
}

// A page passes over at most this many entries and records that do not match,
// so a search for something rare answers quickly, in several short pages.
const (
	entryBudget  = 10_000
	recordBudget = 1000
)

// List reads the log backward from the given position.
func List(ctx context.Context, log Log, filter Filter, before Position, limit int) (page []Record, next Position, _ error) {
	return Backward.List(ctx, log, filter, before, limit)
}

// List returns up to limit matching records from beyond the given position,
// and the position to go on from, which is zero at the end.
func (d Direction) List(ctx context.Context, log Log, filter Filter, from Position, limit int) (page []Record, next Position, _ error) {
	if start, _ := d.bounds(filter); d.Compare(from, start) < 0 {
		from = start
	}
	if filter.ID != "" {
		siblings, err := log.Siblings(ctx, KeyOf(filter.ID))
		if err != nil {
			return nil, next, err
		}
		page = slices.DeleteFunc(siblings, func(r Record) bool { return !filter.Matches(r) || d.Compare(from, r.Position()) >= 0 })
		if len(page) > 0 {
			d.sort(page)
			page, next = cutPage(page, limit)
			return page, next, nil
		}
	}
	for step, entries, records := limit, 0, 0; entries < entryBudget && records < recordBudget; {
		positions, last, err := d.scan(ctx, log, filter, from, step, min(step, max(limit, recordBudget/4)))
		if err != nil {
			return nil, next, err
		}
		found, err := log.Records(ctx, slices.Collect(maps.Keys(positions)))
		if err != nil {
			return nil, next, err
		}
		d.sort(found)
		// An event that has started over since the scan has a new position, and belongs to another page.
		found = slices.DeleteFunc(found, func(r Record) bool { return !filter.Matches(r) || r.Position() != positions[r.Key] })
		page = append(page, found...)
		switch {
		case last == Position{}:
			page, next = cutPage(page, limit)
			return page, next, nil
		case len(page) >= limit:
			return page[:limit], page[limit-1].Position(), nil
		}
		from = last
		records += len(positions)
		entries += step
		step = min(4*step, entryBudget/4)
	}
	return page, from, nil
}

func (d Direction) sort(records []Record) {
	slices.SortFunc(records, func(a, b Record) int { return d.Compare(a.Position(), b.Position()) })
}

// cutPage makes a page of all the records that are left.
func cutPage(records []Record, limit int) (page []Record, next Position) {
	if len(records) <= limit {
		return records, next
	}
	return records[:limit], records[limit-1].Position()
}

// scan reads up to step entries, and returns the positions of up to wanted that may
// match. last is the position that it read up to, or zero if nothing is beyond that.
func (d Direction) scan(ctx context.Context, log Log, filter Filter, from Position, step, wanted int) (
	positions map[Key]Position, last Position, _ error,
) {
	query := filter.query()
	query.Direction, query.From, query.Limit = d, from, step+1
	_, query.To = d.bounds(filter)
	entries, err := log.Scan(ctx, query)
	if err != nil {
		return nil, last, err
	}
	slices.SortFunc(entries, func(a, b Entry) int { return d.Compare(a.Position, b.Position) })
	entries = slices.Compact(entries)
	positions = make(map[Key]Position)
	matches := make(map[string]bool)
	for i, entry := range entries {
		if d.Compare(entry.Position, query.To) > 0 {
			break
		}
		if i == step || len(positions) == wanted {
			return positions, entries[i-1].Position, nil
		}
		if _, known := matches[entry.FullType]; !known {
			matches[entry.FullType] = filter.mayMatch(entry.FullType)
		}
		if matches[entry.FullType] {
			positions[entry.Position.Key()] = entry.Position
		}
	}
	return positions, last, nil
}

// Walk visits all that the filter takes, oldest first, a page at a time.
func Walk(ctx context.Context, log Log, filter Filter, visit func(page []Record) error) error {
	const pageSize = 500
	for from := Forward.Start(); ; {
		page, next, err := Forward.List(ctx, log, filter, from, pageSize)
		if err == nil && len(page) > 0 {
			err = visit(page)
		}
		if err != nil || next == (Position{}) {
			return err
		}
		from = next
	}
}
