// Package embedded is the store for one instance: a Pebble database for each
// endpoint. With one process, claims and leases can live in memory, and only
// results need an fsync.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
)

// Options says which store to open.
type Options struct {
	// Dir holds a folder for each endpoint.
	Dir, Name string
	LogLimit  int
	Logger    *zap.Logger
	// FS is the disk; nil means the real one.
	FS vfs.FS
}

// Store is the embedded store.Store.
type Store struct {
	Options
	db *pebble.DB

	claims  [claimStripes]claimStripe
	queue   queue
	filters filters
	writes  chan *write
	// summary is as of the last commit.
	summary atomic.Pointer[summary]
	full    atomic.Bool
	// erased is set when payloads were deleted since space was last reclaimed.
	erased atomic.Bool
	// unmeasured is the bytes that the writer has committed since it measured the disk.
	unmeasured int

	closing    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("another process is using it; give each instance its own data_dir, or share a store with redis")

const folderSuffix = ".pebble"

// Path is the folder of an endpoint's store.
func Path(dir, name string) string { return filepath.Join(dir, url.QueryEscape(name)+folderSuffix) }

// Open opens the store, and creates it if need be.
func Open(o Options) (*Store, error) {
	path := Path(o.Dir, o.Name)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	// A restored backup may have come with wider permissions.
	if err := os.Chmod(path, 0o700); err != nil { //nolint:gosec // a folder needs its search bit
		return nil, err
	}
	if o.FS == nil {
		o.FS = vfs.Default
	}
	s := &Store{Options: o, writes: make(chan *write, maxGroup)}
	if free, _ := s.space(); free < minimumToOpen {
		return nil, errDiskFull
	}
	s.measureSpace()
	options := &pebble.Options{
		FS:                 vfs.OnDiskFull(o.FS, s.awaitSpace),
		Logger:             quietLogger{o.Logger.Sugar()},
		FormatMajorVersion: pebble.FormatValueSeparation, // pinned, so that a library upgrade does not change what is on disk
		MemTableSize:       5 << 20,
		CacheSize:          25 << 20, // the memtables come out of this
		// The id filter spares most reads, so more tables may wait for one compaction.
		L0CompactionThreshold: 10,
		L0StopWritesThreshold: 40,
		// Ids are in random order, so each of those compactions rewrites all that this level has of them.
		LBaseMaxBytes: 8 << 20,
	}
	options.Experimental.SpanPolicyFunc = splitBySpace
	// Every write also trims the log. Compacting early for those deletions would double the work.
	options.Experimental.TombstoneDenseCompactionThreshold = -1
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	var err error
	if s.db, err = pebble.Open(path, options); errors.Is(err, syscall.EAGAIN) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.background.Go(s.commitGroups)
	s.background.Go(s.keepHouse)
	return s, nil
}

// load checks the format, records it in a new store, and reads the summary.
func (s *Store) load() error {
	format, err := get(s.db, formatKey)
	if err != nil {
		return err
	}
	if format == nil {
		if err := s.db.Set(formatKey, []byte(strconv.Itoa(store.Format)), pebble.Sync); err != nil {
			return err
		}
	} else if n, err := strconv.Atoi(string(format)); err != nil || n > store.Format {
		return store.NewerFormat(string(format))
	}
	loaded := new(summary)
	err = getDecoded(s.db, summaryKey, loaded)
	s.summary.Store(loaded)
	return err
}

// Names lists the endpoints that have a store in dir.
func Names(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read holds nothing for this process
	for _, entry := range entries {
		escaped, isStore := strings.CutSuffix(entry.Name(), folderSuffix)
		if name, err := url.QueryUnescape(escaped); isStore && err == nil {
			names = append(names, name)
		}
	}
	return names
}

// Close implements store.Store. All that was acknowledged is on disk already,
// so it does not wait long for a disk that is stuck.
func (s *Store) Close() error {
	closed := make(chan error, 1)
	go func() {
		err := s.flushDuplicates(context.Background())
		s.stop()
		s.background.Wait()
		closed <- errors.Join(err, s.db.Close())
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(10 * time.Second):
		return fmt.Errorf("closing %s: the disk is full or does not answer", Path(s.Dir, s.Name))
	}
}

// quietLogger keeps Pebble's routine notes out of the default log.
type quietLogger struct{ *zap.SugaredLogger }

func (l quietLogger) Infof(format string, args ...any) { l.Debugf(format, args...) }
