package inbox

import (
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
)

// Policy says how events are tried.
type Policy struct {
	Workers int
	// Backoff is the wait after each failure; the last repeats.
	Backoff     []time.Duration
	GiveUpAfter time.Duration
	Timeout     time.Duration
	Retention   time.Duration
}

// Next decides what becomes of an event after an attempt, and when it is due again.
func (p Policy) Next(job store.Job, result Result) (store.State, time.Duration) {
	left := p.GiveUpAfter - job.Age - result.Attempt.Duration
	switch {
	case result.Attempt.Outcome == outcome.Delivered:
		return store.Delivered, 0
	case result.Attempt.Outcome == outcome.UpstreamRefused, left <= 0:
		return store.Dead, 0
	}
	// The jitter spreads out events that failed together.
	backoff := p.Backoff[min(job.Round, len(p.Backoff)-1)]
	backoff += rand.N(backoff/5+1) - backoff/10 //nolint:gosec // nothing depends on it being unpredictable
	return store.Waiting, min(max(backoff, result.RetryAfter), left)
}

// RetryAfter reads the header, in seconds or as a date. It is 0 for anything else.
func RetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
