package embedded

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// This file has the steps that look at the inbox, and pause it.

// Payload implements store.Queue.
func (s *Store) Payload(ctx context.Context, key store.Key) (payload *store.Payload, _ error) {
	err := s.read(ctx, func(db *pebble.DB) error {
		rec, err := getRecord(db, key)
		if err == nil && rec.PayloadSize > 0 {
			payload, err = getPayload(db, payloadPosition(rec.Event))
		}
		return err
	})
	return payload, err
}

// LaneStatuses implements store.Queue.
func (s *Store) LaneStatuses(ctx context.Context, events []store.Event) ([]store.LaneStatus, error) {
	statuses := make([]store.LaneStatus, len(events))
	now := s.options.Clock().UnixMicro()
	return statuses, s.read(ctx, func(db *pebble.DB) (err error) {
		for i := 0; i < len(events) && err == nil; i++ {
			err = errors.Join(s.addIDStatus(db, events[i], now, &statuses[i]), s.addOrderStatus(db, events[i], now, &statuses[i]))
		}
		return err
	})
}

func (s *Store) addIDStatus(db *pebble.DB, event store.Event, now int64, status *store.LaneStatus) (err error) {
	status.Running = s.claims.running(event.Key) || s.holds.running(event, now)
	status.Seen, err = s.seen(db, event.EventKey(), now)
	if err != nil || !status.Seen {
		return err
	}
	rec, err := getRecord(db, event.Key)
	if rec.seen(now) {
		status.State, status.Aside = cmp.Or(rec.State, store.Delivered), rec.Aside
	}
	return err
}

func (s *Store) addOrderStatus(db *pebble.DB, event store.Event, now int64, status *store.LaneStatus) error {
	if !event.Ordered() {
		return nil
	}
	event.Arrived = cmp.Or(event.Arrived, now)
	l, err := getLane(db, event.Lane(), now)
	at := placeOf(event.Rank(), event.Position())
	status.Late, status.NewerAtTarget = at.before(l.Newest), l.newerThan(event.Order)
	status.Newer = s.summary.Load().newerAnywhere(event, func(key store.Key) *lane {
		other, failure := getLane(db, key, now)
		err = cmp.Or(err, failure)
		return other
	})
	if err != nil || l.InLine == 0 || !l.Head.before(at) || l.Head.position().Key() == event.Key {
		return err
	}
	head, err := getRecord(db, l.Head.position().Key())
	status.Behind = head.Event.ID
	return err
}

// Pause implements store.Queue.
func (s *Store) Pause(ctx context.Context, workspace string, paused bool) error {
	return s.write(ctx, func(tx *tx) {
		// Readers share the old list, so it is not changed in place.
		listed := tx.summary.PausedWorkspaces
		switch i, found := slices.BinarySearch(listed, workspace); {
		case workspace == "":
			tx.summary.Paused = paused
		case paused && !found:
			tx.summary.PausedWorkspaces = slices.Insert(slices.Clone(listed), i, workspace)
		case !paused && found:
			tx.summary.PausedWorkspaces = slices.Delete(slices.Clone(listed), i, i+1)
		}
		for target := range tx.summary.targets {
			tx.setParkedFront(target, workspace, paused)
			put(&tx.wakes, target, true)
		}
	})
}

// setParkedFront lets Exchange find a workspace's parked lanes only while it is not paused.
func (tx *tx) setParkedFront(target store.Target, workspace string, paused bool) {
	queue := groupFor(target, parked).queue(store.WorkspaceKey(workspace))
	if known := tx.fronts.byQueue[queue]; known != nil {
		tx.fronts.remove(known)
	}
	if !paused {
		tx.fronts.lower(queue, place{})
	}
}

// PauseTarget implements store.Queue.
func (s *Store) PauseTarget(ctx context.Context, target store.Target, paused bool) error {
	return s.write(ctx, func(tx *tx) {
		tx.summary.tally(target).OwnPause = paused
		put(&tx.wakes, target, true)
	})
}

// Stats implements store.Queue.
func (s *Store) Stats(ctx context.Context) (store.Stats, error) {
	summary, err := s.currentSummary(ctx)
	stats := store.Stats{Kept: summary.Count[kept], PausedWorkspaces: summary.PausedWorkspaces, Fill: s.disk.fill()}
	stats.Paused = summary.Paused
	for target := range summary.targets {
		own := summary.peek(target)
		backlog := store.Backlog{Waiting: own.waiting(), Dead: own.Count[store.Dead], Paused: own.OwnPause}
		if err == nil && backlog.Waiting > 0 {
			backlog.Oldest, err = s.longestWait(ctx, summary, target)
		}
		stats.AddTarget(target, backlog)
	}
	if errors.Is(err, store.ErrOlderFormat) {
		// The counts are good in any format.
		return stats, nil
	}
	return stats, err
}

func (s *Store) longestWait(ctx context.Context, summary *summary, target store.Target) (longest time.Duration, _ error) {
	err := s.read(ctx, func(db *pebble.DB) (err error) {
		for _, state := range []store.State{store.Waiting, replayTimes} {
			if summary.peek(target).Count[state] == 0 {
				continue
			}
			lower, upper := summary.bounds(index{state, target}, store.End)
			err = errors.Join(err, each(db, lower, upper, func(key, _ []byte) bool {
				longest = max(longest, s.options.Clock().Sub(positionIn(key).Time()))
				return false
			}))
		}
		return err
	})
	return longest, err
}
