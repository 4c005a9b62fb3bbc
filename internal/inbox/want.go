package inbox

import (
	"time"

	"caddy-connect-verify/internal/store"
)

const (
	// maxAhead is how many jobs may be taken ahead for each worker. It bounds the results that a kill or a stall leaves unrecorded.
	maxAhead = 6
	// maxBytes is the size of the payloads in delivery at which no more large ones are taken, and at twice that, none.
	maxBytes = 64 << 20
	// maxLoading is how many large payloads are read from the stores at once.
	maxLoading = 2
)

// want is as many jobs as the workers can start before the next exchange ends.
// wait is when that may change, other than by a call that ends.
func (in *Inbox) want(s *source, now time.Time) (want store.Want, wait time.Duration) {
	want.Target, wait = in.target, store.Idle
	switch {
	case in.config == nil || in.held || s.stopping || s.err != nil:
		return want, wait
	case now.Before(s.restUntil):
		return want, s.restUntil.Sub(now)
	case len(s.results) == 0 && now.Sub(s.inVain) < vainPause:
		return want, vainPause - now.Sub(s.inVain)
	}
	in.forgetQuietTypes(now)
	policy := &in.config.Policy
	want.PerType, want.Types, want.Interval = policy.perType(), make(map[string]int, len(in.types)), policy.Interval
	ahead, reviews, perHangingType := 0, 0, in.perHangingType()
	for name, kind := range in.types {
		room := policy.perType() - kind.leased
		if kind.hangs() {
			room = min(perHangingType-kind.leased, policy.hangingShare()-in.leased.hanging, policy.slowShare()-in.leased.slow)
		} else if kind.outage == nil {
			extra := kind.ahead(policy, s.roundTrip)
			room += extra
			ahead = max(ahead, extra)
		}
		if kind.outage != nil {
			wait = min(wait, kind.outage.askForProbe(&want, room > 0, now))
			room = in.toReview(kind.outage, now)
			reviews += room
		}
		want.Types[name] = max(room, 0)
	}
	if in.bytes < 2*maxBytes {
		want.Jobs = max(policy.Workers+ahead+reviews-in.leased.all, 0)
	}
	if in.bytes < maxBytes {
		want.Large = max(maxLoading-in.loading, 0)
	}
	want.Retries = max(policy.slowShare()+ahead+reviews-in.leased.slow, 0)
	if next := in.throttle.limit(&want, now); !next.IsZero() {
		wait = min(wait, next.Sub(now))
	}
	return want, wait
}

// askForProbe adds the outage to a Want, and returns when to ask again.
func (o *outage) askForProbe(want *store.Want, hasRoom bool, now time.Time) time.Duration {
	want.Down = append(want.Down, o.Type)
	if now.Before(o.nextFresh) {
		return min(o.nextFresh.Sub(now), probeEvery)
	}
	if hasRoom {
		want.Probes = append(want.Probes, store.Probe{Type: o.Type, OrFailed: !now.Before(o.NextProbe)})
	}
	return probeEvery
}

// perHangingType is each hanging type's part of the workers that such types share. Without
// it, a type that timed out once would wait behind the whole backlog of one that always does.
func (in *Inbox) perHangingType() int {
	types := 0
	for _, kind := range in.types {
		if kind.hangs() {
			types++
		}
	}
	return max(in.config.hangingShare()/max(types, 1), 1)
}

// ahead is how many of the type's jobs will finish during two exchanges. With a rate, each job must find a free worker.
func (kind *typeState) ahead(policy *Policy, roundTrip time.Duration) int {
	if kind.latency == 0 || kind.latency >= readyTimeout || policy.Interval > 0 {
		return 0
	}
	return int(min(2*time.Duration(policy.Workers)*roundTrip/kind.latency, time.Duration(maxAhead*policy.Workers)))
}
