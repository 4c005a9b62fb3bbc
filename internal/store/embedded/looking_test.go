package embedded

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

func TestLookingAtAnotherReleasesStoreChangesNothing(t *testing.T) {
	for _, format := range []string{"1", "2"} {
		t.Run("format "+format, func(t *testing.T) {
			dir := t.TempDir()
			testbed.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join(testbed.Root(), "e2e", "testdata", "formats", format, "embedded", "store"))))
			s := storetest.New(t, opener(dir, vfs.Default), "connect", store.LogLimit)
			s.Foreign.Store(true)
			before := filesIn(t, Path(dir, "connect"))
			records, _, err := store.List(context.Background(), s.Store, store.Filter{}, store.End, 5)
			s.Equal([]any{s.Stats().Undelivered() > 0, len(records) > 0, errors.Is(err, store.ErrOlderFormat)},
				[]any{true, format == "2", format == "1"})
			s.Equal(errors.Is(s.Store.Pause(context.Background(), "w", true), store.ErrOlderFormat), true)
			s.Equal(maps.Equal(before, filesIn(t, Path(dir, "connect"))), true)

			s.Foreign.Store(false)
			s.Pause("w", true)
			s.Equal(strings.Contains(strings.Join(s.Stats().PausedWorkspaces, " "), "w"), true)
		})
	}
}

func TestTimeGoesOnAfterTheClockIsSetBack(t *testing.T) {
	clock := new(storetest.Clock)
	s := storetest.New(t, func(options store.Options) (store.Store, error) {
		return Open(Options{Options: options, Dir: t.TempDir(), Logger: zap.NewNop(), Clock: clock.Now})
	}, "a", store.LogLimit)
	s.Inline(storetest.Event("before"), store.Accept)
	clock.Step(-time.Hour)
	s.Enqueue(storetest.Event("after"))
	s.Finish(s.Next("after"), store.Retry, time.Millisecond)
	s.Await("after", time.Hour)
}
