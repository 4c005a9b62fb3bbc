package embedded

import (
	"context"
	"errors"
	"math"
	"time"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
)

const (
	// maxReserve is the free space at which new events are refused, so that
	// results can still be recorded and compaction can still free more.
	maxReserve = 256 << 20
	// minimumToOpen is the room that Pebble needs to replay its log.
	minimumToOpen = 16 << 20
	// measureEvery is how many bytes may be written between looks at the disk.
	measureEvery = 256 << 10

	// reclaimInterval is the least time between compactions on a full disk.
	reclaimInterval = 5 * time.Second
)

var errDiskFull = errors.New("the disk that holds data_dir is nearly full; free some space, or drop dead letters")

// space reports no limit for a file system that does not tell its size.
func (s *Store) space() (free, reserve uint64) {
	usage, err := s.FS.GetDiskUsage(s.Dir)
	if err != nil || usage.TotalBytes == 0 {
		return math.MaxUint64, 0
	}
	return usage.AvailBytes, min(maxReserve, usage.TotalBytes/4)
}

func (s *Store) measureSpace() {
	free, reserve := s.space()
	s.full.Store(free < reserve)
}

// awaitSpace holds back a write that found the disk full, since Pebble ends
// the process when one fails. Meanwhile callers get errDiskFull or time out.
func (s *Store) awaitSpace() {
	for {
		s.full.Store(true)
		time.Sleep(200 * time.Millisecond)
		if free, reserve := s.space(); free >= reserve/4 {
			return
		}
	}
}

// Check implements store.Store.
func (s *Store) Check(context.Context, *store.Durability) ([]string, error) {
	if s.full.Load() {
		return nil, errDiskFull
	}
	return nil, nil
}

// keepHouse does the work that no request waits for.
func (s *Store) keepHouse() {
	var nextSweep, nextReclaim time.Time
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-s.closing.Done():
			return
		case <-tick.C:
		}
		s.measureSpace()
		err := s.flushDuplicates(s.closing)
		now := time.Now()
		if err == nil && (now.After(nextSweep) || s.outgrown()) {
			err = s.sweep()
			nextSweep = now.Add(min(maxSweepPause, sweepPause*time.Since(now)))
		}
		// With new events refused, nothing else would set off the compaction that frees room.
		if err == nil && s.full.Load() && now.After(nextReclaim) && s.erased.Swap(false) {
			err = s.db.Compact(s.closing, []byte{payloadSpace}, []byte{payloadSpace + 1}, true)
			nextReclaim = time.Now().Add(reclaimInterval)
		}
		if err != nil && s.closing.Err() == nil {
			s.Logger.Error("the embedded store's upkeep failed", zap.Error(err))
		}
	}
}
