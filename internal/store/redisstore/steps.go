package redisstore

import (
	"context"
	"time"

	"caddy-connect-verify/internal/store"
)

// held is the script's verdict on a claim for an id that the inbox holds, plus the durability asked for it.
const held = store.InProgress + 1

func (s *Store) stepOn(key store.Key, name string, args ...any) *step {
	// The spare room is for the arguments that Settle adds.
	return &step{partition: s.partitionOf(key), name: name, args: append(append(make([]any, 0, len(args)+3), key[:]), args...)}
}

func (s *Store) stepOnEach(name string, args ...any) []*step {
	steps := make([]*step, len(s.partitions))
	for i, p := range s.partitions {
		steps[i] = &step{partition: p, name: name, args: args}
	}
	return steps
}

// milliseconds rounds up, since Redis refuses an expiry of zero.
func milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

// Claim implements store.Store.
func (s *Store) Claim(ctx context.Context, key store.Key, lease store.Lease) (store.Verdict, error) {
	claim := s.stepOn(key, "claim", lease.Owner, milliseconds(lease.Duration))
	claim.admits = true
	if err := s.run(ctx, claim); err != nil {
		return 0, err
	}
	verdict := store.Verdict(claim.reply.(int64))
	if verdict < held {
		return verdict, nil
	}
	// The write that holds it may never have been confirmed.
	if err := s.run(ctx, &step{partition: claim.partition, name: "fence", holds: true, durability: store.Durability(verdict - held)}); err != nil {
		return 0, err
	}
	return store.Duplicate, nil
}

// Enqueue implements store.Store.
func (s *Store) Enqueue(ctx context.Context, event store.Event, payload store.Payload, owner string, durability store.Durability) (store.Verdict, error) {
	durability = s.required(durability)
	enqueue := s.stepOn(event.Key, "enqueue", owner, int(durability), store.Encode(event), event.Facets(), payload.Request, payload.Body)
	enqueue.admits, enqueue.holds, enqueue.durability = true, true, durability
	if err := s.run(ctx, enqueue); err != nil {
		return 0, err
	}
	s.expect(enqueue.partition, 0)
	return store.Verdict(enqueue.reply.(int64)), nil
}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, settlement store.Settlement) error {
	var attempt []byte
	if settlement.Attempt != nil {
		attempt = store.Encode(settlement.Attempt)
	}
	event := settlement.Event
	settle := s.stepOn(event.Key, "settle_claim", settlement.Owner, int(settlement.State), attempt, milliseconds(settlement.Retention))
	if settlement.Held {
		settle.name, settle.args = "settle_job", append(settle.args, milliseconds(settlement.RetryIn))
	} else {
		settle.args = append(settle.args, store.Encode(event), event.Facets())
	}
	err := s.run(ctx, settle)
	if settlement.State == store.Waiting {
		s.expect(settle.partition, settlement.RetryIn)
	}
	return err
}

// Seen implements store.Store.
func (s *Store) Seen(ctx context.Context, key store.Key) (bool, error) {
	seen := s.stepOn(key, "seen")
	if err := s.run(ctx, seen); err != nil {
		return false, err
	}
	return seen.reply == int64(1), nil
}

// Apply implements store.Store.
func (s *Store) Apply(ctx context.Context, action store.Action, keys []store.Key, retention time.Duration) ([]store.Key, error) {
	steps := make([]*step, len(keys))
	for i, key := range keys {
		steps[i] = s.stepOn(key, string(action), milliseconds(retention))
	}
	if err := s.run(ctx, steps...); err != nil {
		return nil, err
	}
	var changed []store.Key
	for i, st := range steps {
		if st.reply == int64(1) {
			changed = append(changed, keys[i])
			s.expect(st.partition, 0)
		}
	}
	return changed, nil
}

// Pause implements store.Store.
func (s *Store) Pause(ctx context.Context, paused bool) error {
	err := s.run(ctx, s.stepOnEach("pause", paused)...)
	for _, p := range s.partitions {
		s.expect(p, 0)
	}
	return err
}
