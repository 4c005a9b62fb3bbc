package embedded

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
)

const (
	// scrubAfter is how long erased bytes may stay in the files before a scrub starts.
	scrubAfter = 30 * time.Minute
	// Erased payloads are compacted away once they are worth it and this long has passed. On a tight disk, any amount is worth it.
	reclaimBytes      = 16 << 20
	reclaimEvery      = time.Minute
	reclaimEveryTight = 2 * time.Second
)

// maintain does the work that no request waits for.
func (s *session) maintain() {
	var nextSweep time.Time
	// idle and calm count the seconds since the store was last used, and last busy.
	reclaimed, idle, calm := time.Now(), 0, 0
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-s.ending.Done():
			return
		case <-tick.C:
		}
		used, written := s.used.Swap(false), s.written.Swap(0)
		idle++
		calm++
		if used {
			idle = 0
		}
		if written > busyBytes {
			calm = 0
		}
		s.disk.inFolder(func() error { return nil })
		if s.disk.trouble() != nil {
			continue
		}
		err := s.tidy()
		if now := time.Now(); now.After(nextSweep) || s.outgrown() {
			err = errors.Join(err, s.sweep())
			nextSweep = now.Add(min(maxSweepPause, max(minSweepPause, sweepPause*time.Since(now))))
		}
		erased, since := s.reclaimable.Load(), time.Since(reclaimed)
		summary := s.summary.Load()
		unneeded := idle >= idleTicks && sessions.Load() > fewSessions && summary.total(store.Waiting, requeued) == 0
		tooLarge := !s.lean && calm >= idleTicks && fullSessions.Load() >= maxFullSessions
		switch {
		case s.lean && calm == 0 && s.promote():
			return
		case summary.scrubIsDue() && since > reclaimEveryTight:
			err, reclaimed = errors.Join(err, s.scrub(s.ending)), time.Now()
		case s.disk.room() <= tight && since > reclaimEveryTight, erased > reclaimBytes && since > reclaimEvery:
			err, reclaimed = errors.Join(err, s.reclaim()), time.Now()
		case erased > reclaimBytes:
			// The session stays until that space has been reclaimed.
		case unneeded, tooLarge:
			if s.pins.TryLock() {
				go func() { s.report(s.endSession()) }()
				return
			}
		}
		s.report(err)
	}
}

func (s *summary) scrubIsDue() bool {
	return s.Unscrubbed != 0 && time.Since(time.UnixMicro(s.Unscrubbed)) >= scrubAfter
}

func (s *session) report(err error) {
	if err != nil && !errors.Is(err, errDiskFull) && !errors.Is(err, context.Canceled) && !errors.Is(err, errClosed) {
		s.options.Logger.Error("the embedded store's upkeep failed", zap.String("store", s.disk.folder), zap.Error(err))
	}
}

// tidy writes the counts of duplicates, ends old holds, and lets searches start at the oldest waiting and dead events.
func (s *session) tidy() error {
	s.claims.tidying.Add(1)
	defer s.claims.tidying.Add(-1)
	return s.write(s.ending, func(tx *tx) {
		tx.addDuplicates(s.claims.takeDuplicates())
		tx.expireHolds()
		for target := range tx.summary.targets {
			for _, state := range []store.State{store.Waiting, store.Dead, requeued, replayTimes} {
				tx.oldest(index{state, target}, func(store.Position, indexValue) bool { return false })
			}
		}
	}, func() {})
}

// reclaim gives the space of erased payloads back. On a tight disk it erases
// kept ones first. With new events refused, nothing else would set off a compaction.
func (s *session) reclaim() error {
	if free, reserve := s.disk.measure(); free < 2*reserve {
		// What is erased already counts, so that a compaction which has to wait costs no more payloads.
		needed := int64(2*reserve-free) - s.reclaimable.Load()
		if err := s.eraseKept(s.ending, func(_ int64, erased int) bool { return int64(erased) < needed }); err != nil {
			return err
		}
	}
	erased := s.reclaimable.Load()
	if erased == 0 && s.summary.Load().Unscrubbed == 0 {
		return nil
	}
	err := s.compact(s.ending, payloadSpace)
	if err == nil {
		s.reclaimable.Add(-erased)
		s.disk.fillBallast()
	}
	return err
}

func (s *session) compact(ctx context.Context, space byte) error {
	return s.db.Compact(ctx, []byte{space}, []byte{space + 1}, true)
}

// Scrub implements store.Log.
func (s *Store) Scrub(ctx context.Context) error {
	summary, err := s.currentSummary(ctx)
	if err != nil || summary.Commits == 0 && summary.IDs == 0 {
		return err
	}
	session, err := s.enter(ctx, toWrite)
	if err != nil {
		return err
	}
	defer session.leave()
	return s.disk.explain(session.scrub(ctx))
}

// scrub rewrites every file that may hold an erased payload or record.
func (s *session) scrub(ctx context.Context) error {
	s.scrubbing.Lock()
	defer s.scrubbing.Unlock()
	started, erased := s.options.Clock().UnixMicro(), s.reclaimable.Load()
	err := errors.Join(s.emptyLogs(ctx), s.compact(ctx, recordSpace), s.compact(ctx, payloadSpace))
	// Pebble deletes the old tables in the background, once no reader has them open.
	for tables := s.db.Metrics().Table; err == nil && tables.ObsoleteCount+tables.ZombieCount > 0; tables = s.db.Metrics().Table {
		time.Sleep(5 * time.Millisecond)
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	s.reclaimable.Add(-erased)
	return s.write(ctx, func(tx *tx) {
		tx.summary.Unscrubbed = 0
		if tx.lastErasure >= started {
			tx.summary.Unscrubbed = started
		}
	}, func() {})
}

// emptyLogs moves what the write-ahead logs hold into tables. Pebble keeps old logs for reuse, so it empties those.
func (s *session) emptyLogs(ctx context.Context) error {
	d := s.disk
	setScrubbing := func(on bool) {
		d.logs.Lock()
		defer d.logs.Unlock()
		d.scrubbing = on
	}
	setScrubbing(true)
	defer setScrubbing(false)
	files, err := d.List(d.folder)
	if err != nil {
		return err
	}
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
	case <-ctx.Done():
		return ctx.Err()
	}
	d.logs.Lock()
	defer d.logs.Unlock()
	for _, name := range files {
		if isLog(name) {
			d.empty(filepath.Join(d.folder, name))
		}
	}
	return nil
}
