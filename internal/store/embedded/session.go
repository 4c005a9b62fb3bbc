package embedded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
)

// session is the time for which a store's database is open.
type session struct {
	*Store
	db     *pebble.DB
	writes chan *write
	// readOnly marks a look at a store that this process does not serve. It has no writer and no upkeep.
	readOnly bool
	// users is read-locked by each call, and locked for good when the session ends.
	users sync.RWMutex
	// pins is read-locked by each backup, and locked for good when upkeep decides to end the session.
	// Every write waits for a session that is ending, and a backup can take minutes.
	pins sync.RWMutex
	used atomic.Bool
	// written counts the bytes committed since the last round of upkeep.
	written atomic.Int64

	ending     context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// change is a session's start or end, which callers wait for.
type change struct {
	// hurry lets a start jump the queue, because a sender is waiting.
	hurry, done chan struct{}
	err         error
}

// need is what a caller wants of the database.
type need int

const (
	// toKnow is for the summary and the meta, which need no session once they have been read.
	toKnow need = iota
	// toRead needs no session if the store has never been written.
	toRead
	toWrite
)

// enter returns the session, and starts one if the need calls for it. Otherwise it returns nil.
func (s *Store) enter(ctx context.Context, wanted need) (*session, error) {
	for {
		if err := s.disk.trouble(); err != nil {
			return nil, err
		}
		current := s.session.Load()
		if current != nil && current.readOnly && (wanted == toWrite || s.options.Owned()) {
			if err := s.endSession(); err != nil {
				return nil, err
			}
			continue
		}
		if current != nil && current.users.TryRLock() {
			current.used.Store(true)
			return current, nil
		}
		c, err := s.nextChange(wanted)
		if c == nil {
			return nil, err
		}
		select {
		case <-c.done:
			if c.err != nil {
				return nil, c.err
			}
		case <-ctx.Done():
			return nil, s.disk.explain(fmt.Errorf("the store is still being opened or migrated: %w", ctx.Err()))
		}
	}
}

func (s *session) leave() { s.users.RUnlock() }

// nextChange returns what a caller must wait for before it looks for a session again.
func (s *Store) nextChange(wanted need) (*change, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch summary := s.summary.Load(); {
	case s.closed:
		return nil, errClosed
	case s.changing != nil:
	case summary != nil && (wanted == toKnow || wanted == toRead && !s.exists):
		return nil, nil
	default:
		s.changing = &change{hurry: make(chan struct{}, 1), done: make(chan struct{})}
		go s.startSession(s.changing, wanted)
	}
	if wanted == toWrite {
		select {
		case s.changing.hurry <- struct{}{}:
		default:
		}
	}
	return s.changing, nil
}

func (s *Store) finishChange(c *change, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changing, c.err = nil, err
	close(c.done)
}

// read runs look on the database, unless nothing has ever been written.
func (s *Store) read(ctx context.Context, look func(*pebble.DB) error) error {
	session, err := s.enter(ctx, toRead)
	if session == nil {
		return err
	}
	defer session.leave()
	return s.disk.explain(look(session.db))
}

// currentSummary needs a session only the first time. With an error it returns the last summary known.
func (s *Store) currentSummary(ctx context.Context) (*summary, error) {
	err := s.disk.trouble()
	if known := s.summary.Load(); err == nil && (known == nil || known.Reindex != nil) {
		// Counts that are half rebuilt would mislead.
		wanted, entered := toKnow, (*session)(nil)
		if known != nil {
			wanted = toRead
		}
		entered, err = s.enter(ctx, wanted)
		if entered != nil {
			entered.leave()
		} else if known == nil && err == nil {
			return s.currentSummary(ctx)
		}
	}
	if known := s.summary.Load(); known != nil {
		return known, err
	}
	return new(summary), err
}

func (s *Store) startSession(c *change, wanted need) {
	defer awaitTurn(c.hurry)()
	if s.session.Load() != nil {
		s.finishChange(c, nil)
		return
	}
	s.stopWatching()
	s.countSession()
	started, err := s.openDatabase(wanted)
	if started == nil {
		s.uncountSession()
	} else {
		started.ending, started.end = context.WithCancel(context.Background())
		if !started.readOnly {
			started.background.Go(started.commitGroups)
			started.background.Go(started.maintain)
		}
		s.session.Store(started)
	}
	s.finishChange(c, err)
}

// endSession waits for the calls that are running, and closes the database.
func (s *Store) endSession() error {
	s.mu.Lock()
	for c := s.changing; c != nil; c = s.changing {
		s.mu.Unlock()
		<-c.done
		s.mu.Lock()
	}
	c := &change{done: make(chan struct{})}
	s.changing = c
	ended := s.session.Swap(nil)
	s.mu.Unlock()
	defer s.finishChange(c, nil)
	if ended == nil {
		return nil
	}
	ended.users.Lock()
	ended.end()
	ended.background.Wait()
	s.uncountSession()
	s.filters.current.Store(nil)
	s.recentLanes, s.recentHeads = nil, nil
	s.watchWhileClosed()
	return ended.db.Close()
}

// watchWhileClosed stands in for upkeep while there is no session. It starts one when a scrub
// is due, or when kept payloads must make way, which another store may be waiting for.
func (s *Store) watchWhileClosed() {
	summary := s.summary.Load()
	if summary.Unscrubbed == 0 && summary.Count[kept] == 0 || !s.options.Owned() {
		return
	}
	var watching context.Context
	watching, s.stopWatching = context.WithCancel(context.Background())
	go func() {
		for !summary.scrubIsDue() && (summary.Count[kept] == 0 || s.disk.room() > tight) {
			select {
			case <-watching.Done():
				return
			case <-time.After(reclaimEveryTight):
			}
		}
		s.ensureSession()
	}()
}

// ensureSession starts a session if it can. Whatever stops it also stops the next caller, who reports it.
func (s *Store) ensureSession() {
	_ = s.read(context.Background(), func(*pebble.DB) error { return nil })
}

// openDatabase returns nil if a look at the files is all that is needed.
func (s *Store) openDatabase(wanted need) (*session, error) {
	if err := s.disk.attach(); err != nil {
		return nil, s.disk.explain(err)
	}
	format, err := s.inspect()
	if err != nil {
		return nil, s.disk.fail(err)
	}
	owned := s.options.Owned()
	s.exists = format != 0 || wanted == toWrite && owned
	if wanted == toKnow || wanted == toRead && !s.exists {
		s.watchWhileClosed()
		return nil, nil
	}
	opened := &session{Store: s, writes: make(chan *write, maxGroup)}
	opened.readOnly = !owned && wanted == toRead && s.summary.Load().Reindex == nil
	switch {
	case !owned && (format < oldestReadable || format < store.Format && !opened.readOnly):
		return nil, store.OlderFormat(format)
	case format == 0:
		s.disk.prepare()
	}
	if !opened.readOnly {
		s.disk.fillBallast()
	}
	options := s.pebbleOptions()
	options.ReadOnly = opened.readOnly
	opened.db, err = pebble.Open(s.disk.folder, options)
	if err != nil {
		return nil, s.disk.fail(err)
	}
	if opened.readOnly {
		return opened, nil
	}
	if err := s.load(opened.db, format); err != nil {
		return nil, errors.Join(s.disk.fail(err), opened.db.Close())
	}
	return opened, nil
}

func (s *Store) pebbleOptions() *pebble.Options {
	memory := uint64(fullMemory)
	if s.lean {
		memory = leanMemory
	}
	options := &pebble.Options{
		FS:                 s.disk,
		Lock:               s.disk.lock,
		Logger:             logger{s.options.Logger.Sugar(), s.disk},
		FormatMajorVersion: pebble.FormatValueSeparation, // pinned, so that a library upgrade does not change what is on disk
		MemTableSize:       memory / 5,
		CacheSize:          int64(memory), // the memtables come out of this
		// The id filter spares most reads, so more tables may wait for one compaction.
		L0CompactionThreshold: 10,
		// On a full disk compactions wait, and results must still be recorded.
		L0StopWritesThreshold: 1000,
		// Ids are in random order, so each of those compactions rewrites all that this level has of them.
		LBaseMaxBytes: 8 << 20,
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { _ = s.disk.fail(fmt.Errorf("%s: %w", info.Path, info.Details)) },
		},
	}
	options.Experimental.SpanPolicyFunc = splitBySpace
	// Every write also trims the log. Compacting early for those deletions would double the work.
	options.Experimental.TombstoneDenseCompactionThreshold = -1
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return options
}

// load brings the database to the present format, and finds its queues.
func (s *Store) load(db *pebble.DB, format int) error {
	s.fronts = fronts{}
	err := s.migrate(db, format)
	for err == nil && s.summary.Load().Reindex != nil {
		err = s.transact(db, (*tx).reindex)
	}
	paused := make(map[store.IndexKey]bool)
	for _, workspace := range s.summary.Load().PausedWorkspaces {
		paused[store.WorkspaceKey(workspace)] = true
	}
	for from := []byte{queueSpace}; err == nil && from != nil; {
		lower := from
		from = nil
		err = each(db, lower, []byte{queueSpace + 1}, func(key, _ []byte) bool {
			queue := queueIn(key)
			if group, workspace := splitQueueID(queue); !group.is(parked) || !paused[workspace] {
				s.fronts.lower(queue, placeIn(key))
			}
			from = queueKey(queue, lastPlace)
			return false
		})
	}
	return err
}

// logger keeps Pebble's routine meta out of the default log, and keeps Pebble from ending the process.
type logger struct {
	*zap.SugaredLogger
	disk *disk
}

func (l logger) Infof(format string, args ...any) { l.Debugf(format, args...) }

// Errorf is quiet too: Pebble tries again, and what lasts shows in the store's health.
func (l logger) Errorf(format string, args ...any) { l.Debugf(format, args...) }

func (l logger) Fatalf(format string, args ...any) { l.disk.halt(fmt.Errorf(format, args...)) }
