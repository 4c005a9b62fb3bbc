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
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
)

// Options says which store to open.
type Options struct {
	store.Options
	// Dir holds a folder for each endpoint.
	Dir    string
	Logger *zap.Logger
	// FS is the disk; nil means the real one.
	FS vfs.FS
	// Clock gives the times that are stored; nil means the real one.
	Clock func() time.Time
}

// Store is the embedded store.Store.
type Store struct {
	options Options
	disk    *disk

	// mu guards the start and the end of a session.
	mu      sync.Mutex
	session atomic.Pointer[session]
	// changing is set while a session starts or ends.
	changing *change
	closed   bool
	// exists says that there is a database, and lean that it is opened with little memory.
	// They and stopWatching belong to whoever is changing the session.
	exists, lean bool
	stopWatching context.CancelFunc
	// busy makes the next session a full one.
	busy atomic.Bool

	// The summary and the meta values are as of the last commit, and outlast the session. The summary is nil until it has been read.
	summary atomic.Pointer[summary]
	meta    atomic.Pointer[map[string]string]
	claims  claims
	holds   holds
	filters filters
	// reclaimable is the bytes of the payloads that were erased since the last compaction.
	reclaimable atomic.Int64
	scrubbing   sync.Mutex

	// The rest is the writer's.
	fronts      fronts
	recentLanes map[store.Key]*lane
	recentHeads map[store.Key]*record
	lastArrival int64
	lastErasure int64
	// trimStopped has the indexes whose oldest entries have kept payloads.
	trimStopped map[index]bool
}

// ErrLocked means that another process has the store open.
var ErrLocked = store.NewProblem("another process is using it", "give each instance its own data_dir, or share a store with redis")

var errClosed = errors.New("the store is closed")

const folderSuffix = ".pebble"

// Path is the folder of an endpoint's store.
func Path(dir, name string) string { return filepath.Join(dir, url.QueryEscape(name)+folderSuffix) }

// Open locks the store's folder, and creates that if need be. The database in
// it opens on first use, so what is wrong with it affects only its own callers.
func Open(o Options) (*Store, error) {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Clock == nil {
		o.Clock = time.Now
	}
	o.Options = o.WithDefaults()
	s := &Store{options: o, disk: &disk{FS: o.FS, folder: Path(o.Dir, o.Name)}, stopWatching: func() {}}
	s.meta.Store(&map[string]string{})
	// A shortage may pass, and must not keep Caddy's other sites from starting.
	if err := s.disk.attach(); err != nil && !isShortage(err) {
		return nil, err
	}
	return s, nil
}

// IsIn reports whether dir holds this very store, by whatever path it was opened.
func (s *Store) IsIn(dir string) bool { return s.disk.watermark.isIn(Path(dir, s.options.Name)) }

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

// Check implements store.Store.
func (s *Store) Check(ctx context.Context, _ *store.Durability) ([]*store.Problem, error) {
	if _, err := s.currentSummary(ctx); err != nil {
		return nil, err
	}
	if s.full() {
		return nil, errDiskFull
	}
	return nil, s.disk.present()
}

// AcceptLoss implements store.Store. A folder that has gone needs a restart, so there is nothing to accept.
func (*Store) AcceptLoss(context.Context) error { return nil }

// Close implements store.Store. All that was acknowledged is on disk already,
// so it does not wait long for a disk that is stuck.
func (s *Store) Close() error {
	s.disk.closing.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), store.Timeout)
	defer cancel()
	closed := make(chan error, 1)
	go func() {
		err := s.flushDuplicates(ctx)
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		err = errors.Join(err, s.endSession())
		s.mu.Lock()
		s.stopWatching()
		s.mu.Unlock()
		closed <- errors.Join(err, s.disk.detach())
	}()
	select {
	case err := <-closed:
		return err
	case <-ctx.Done():
		return fmt.Errorf("closing %s: %w", s.disk.folder, s.late(ctx))
	}
}
