package redisstore

import (
	"cmp"
	"context"
	"time"

	"caddy-connect-verify/internal/store"
)

const (
	// maxTake keeps a take's arguments within Lua's stack.
	maxTake = 1000
	// partitionsAtOnce keeps the scripts few; taking turns keeps it fair.
	partitionsAtOnce = 4
)

// expect notes that a partition will have work after the delay.
func (s *Store) expect(p *partition, delay time.Duration) {
	at := time.Now().Add(delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.Before(p.restUntil) {
		at = p.restUntil
	}
	if at.Before(p.askAt) {
		p.askAt = at
	}
}

// noteHealth rests a partition that has come back. Leases may have run out
// during its outage, and their instances need a moment to record their results.
func (s *Store) noteHealth(p *partition, down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.down && !down {
		p.restUntil = time.Now().Add(store.PollInterval)
		p.askAt = p.restUntil
	}
	p.down = down
}

// takeSteps shares n among the next few partitions that may have work. They
// count as idle from here on, so that news which comes meanwhile is not overwritten.
func (s *Store) takeSteps(n int, lease store.Lease) []*step {
	var ready []*partition
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for range s.partitions {
		s.turn = (s.turn + 1) % len(s.partitions)
		if p := s.partitions[s.turn]; !p.askAt.After(now) {
			p.askAt = now.Add(store.PollInterval)
			if ready = append(ready, p); len(ready) == min(n, partitionsAtOnce) {
				break
			}
		}
	}
	steps := make([]*step, len(ready))
	for i, p := range ready {
		share := (n + i) / len(ready)
		if p.down {
			share = 0
		}
		steps[i] = &step{partition: p, name: "take", args: []any{share, lease.Owner, milliseconds(lease.Duration)}}
	}
	return steps
}

func (s *Store) untilReady() time.Duration {
	wait := store.PollInterval
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		wait = min(wait, time.Until(p.askAt))
	}
	return max(wait, 0)
}

// Take implements store.Store. The jobs of shards that answer come with the error of any that does not.
func (s *Store) Take(ctx context.Context, n int, lease store.Lease) (jobs []store.Job, _ time.Duration, failure error) {
	steps := s.takeSteps(min(n, maxTake), lease)
	failure = s.run(ctx, steps...)
	for _, st := range steps {
		answered := st.succeeded()
		if s.noteHealth(st.partition, !answered); !answered {
			continue
		}
		reply := st.reply.([]any)
		if due := reply[0].(int64); due >= 0 {
			s.expect(st.partition, time.Duration(due)*time.Millisecond)
		}
		for _, fields := range reply[1:] {
			job, err := decodeJob(fields.([]any))
			if failure = cmp.Or(failure, err); err == nil {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs, s.untilReady(), failure
}

func decodeJob(fields []any) (store.Job, error) {
	job := store.Job{
		Attempts: intOf(fields[2]), Round: intOf(fields[3]), Age: time.Duration(fields[4].(int64)) * time.Microsecond,
		Payload: store.Payload{Request: bytesOf(fields[5]), Body: bytesOf(fields[6])},
	}
	err := store.Decode(bytesOf(fields[1]), &job.Event)
	job.Event.Key = store.Key(bytesOf(fields[0]))
	return job, err
}
