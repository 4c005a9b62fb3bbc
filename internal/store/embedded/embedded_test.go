package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

var ctx = context.Background()

func opener(dir string, fs vfs.FS) storetest.Opener {
	return func(name string, logLimit int) (store.Store, error) {
		return Open(Options{Dir: dir, Name: name, LogLimit: logLimit, Logger: zap.NewNop(), FS: fs})
	}
}

func TestSuite(t *testing.T) { storetest.Run(t, opener(t.TempDir(), nil)) }

func TestTheFolderIsPrivateAndNamedSafely(t *testing.T) {
	dir := t.TempDir()
	s := storetest.New(t, opener(dir, nil), "../a b", 10)
	info, err := os.Stat(Path(dir, "../a b"))
	testbed.Must(t, err)
	s.Equal([]any{info.Mode().Perm(), Names(dir)}, []any{os.FileMode(0o700), []string{"../a b"}})
}

func TestANewerFormatIsRefused(t *testing.T) {
	open := opener(t.TempDir(), nil)
	s, err := open("a", 10)
	testbed.Must(t, err)
	testbed.Must(t, s.(*Store).db.Set(formatKey, fmt.Append(nil, store.Format+1), pebble.Sync))
	testbed.Must(t, s.Close())
	if _, err := open("a", 10); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Fatalf("got %v", err)
	}
}

func TestExpiredIDsAreRemoved(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), nil), "a", 10)
	db := s.Store.(*Store)
	s.Enqueue(storetest.Event("held"))
	s.Inline(storetest.Event("remembered"), store.Delivered)
	testbed.Must(t, db.write(ctx, func(tx *tx) {
		for i := range 2*sweepBatch + 1 {
			tx.saveID(&record{Event: storetest.Event(fmt.Sprint(i)), First: 1, expiry: 1})
		}
	}, nil))
	testbed.Eventually(t, "two ids are left", func() bool {
		left := 0
		testbed.Must(t, each(db.db, []byte{idSpace}, []byte{idSpace + 1}, false, func(_, _ []byte) bool { left++; return true }))
		return left == 2 && db.summary.Load().IDs == 2
	})
	s.Equal([]any{s.Claim("held", "x"), s.Claim("remembered", "x")}, []any{store.Duplicate, store.Duplicate})
}

func TestNoIDIsForgottenWhileTheFilterIsRebuilt(t *testing.T) {
	s := storetest.New(t, opener(t.TempDir(), nil), "a", 10)
	db := s.Store.(*Store)
	var writers sync.WaitGroup
	var written atomic.Int32
	for range 8 {
		writers.Go(func() {
			for written.Load() < 3000 {
				id := fmt.Sprint(written.Add(1))
				if _, err := db.Enqueue(ctx, storetest.Event(id), storetest.Payload(id), id, 0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for written.Load() < 3000 {
		before := int(written.Load()) - 100
		testbed.Must(t, db.sweep())
		for i := 1; i < before; i++ {
			if key := store.KeyOf(fmt.Sprint(i)); db.filters.lacks(key) && s.Record(fmt.Sprint(i)).State != 0 && db.filters.lacks(key) {
				t.Fatalf("id %d is not in the filter", i)
			}
		}
	}
	writers.Wait()
	falsePositives := 0
	for i := range int(written.Load()) {
		s.Equal(s.Claim(fmt.Sprint(i+1), "x"), store.Duplicate)
		if !db.filters.lacks(store.KeyOf(fmt.Sprint("new", i))) {
			falsePositives++
		}
	}
	s.Equal(falsePositives < 30, true)
}

func TestWhatWasAcknowledgedSurvivesAPowerCut(t *testing.T) {
	dir, disk := t.TempDir(), vfs.NewCrashableMem()
	s := storetest.New(t, opener(dir, disk), "a", 10)
	for _, acknowledge := range []func(store.Event){
		func(e store.Event) { s.Enqueue(e) },
		func(e store.Event) { s.Inline(e, store.Delivered) },
	} {
		event := storetest.Event(rand.Text())
		acknowledge(event)
		// The clone has only what was fsynced.
		after := storetest.New(t, opener(dir, disk.CrashClone(vfs.CrashCloneCfg{})), "a", 10)
		after.Equal(after.Claim(event.ID, "x"), store.Duplicate)
	}
}

// faultyDisk is the real disk, with writes that can fail and fsyncs that can hang.
type faultyDisk struct {
	vfs.FS
	full, stuck atomic.Bool
}

func newFaultyDisk() *faultyDisk {
	d := new(faultyDisk)
	d.FS = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		for d.stuck.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			time.Sleep(time.Millisecond)
		}
		if d.full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	}))
	return d
}

func (d *faultyDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 30, UsedBytes: 1 << 30}, nil
	}
	return d.FS.GetDiskUsage(path)
}

func enqueueBriefly(s *storetest.Subject, id string) (store.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	return s.Store.Enqueue(ctx, storetest.Event(id), storetest.Payload(id), rand.Text(), 0)
}

func TestARetryGetsNoAnswerUntilTheWriteIsDurable(t *testing.T) {
	disk := newFaultyDisk()
	s := storetest.New(t, opener(t.TempDir(), disk), "a", 10)
	disk.stuck.Store(true)
	for range 2 {
		if verdict, err := enqueueBriefly(s, "a"); err == nil {
			t.Errorf("got verdict %d before the fsync", verdict)
		}
	}
	disk.stuck.Store(false)
	s.Equal(s.Enqueue(storetest.Event("a")), store.Duplicate)
}

func TestAFullDiskRefusesEventsUntilThereIsRoom(t *testing.T) {
	disk := newFaultyDisk()
	s := storetest.New(t, opener(t.TempDir(), disk), "a", 10)
	s.Enqueue(storetest.Event("before"))
	disk.full.Store(true)
	testbed.Eventually(t, "the store says why", func() bool {
		_, err := enqueueBriefly(s, rand.Text())
		if err == nil {
			t.Fatal("an event was acknowledged on a full disk")
		}
		return errors.Is(err, errDiskFull)
	})
	if _, err := s.Store.Claim(ctx, store.KeyOf("inline"), store.NewLease(time.Hour)); !errors.Is(err, errDiskFull) {
		t.Errorf("a claim got %v", err)
	}
	disk.full.Store(false)
	testbed.Eventually(t, "it takes events again", func() bool { _, err := enqueueBriefly(s, "after"); return err == nil })
	s.Reopen()
	s.Equal([]any{*s.Held("before"), *s.Held("after")}, []any{storetest.Payload("before"), storetest.Payload("after")})
}
