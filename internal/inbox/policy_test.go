package inbox

import (
	"net/http"
	"testing"
	"time"

	"caddy-connect-verify/internal/outcome"
	"caddy-connect-verify/internal/store"
)

func TestWhatFollowsAnAttempt(t *testing.T) {
	const s = time.Second
	policy := Policy{Backoff: []time.Duration{10 * s, 100 * s}, GiveUpAfter: 1000 * s}
	for name, c := range map[string]struct {
		code        outcome.Code
		job         store.Job
		retryAfter  time.Duration
		state       store.State
		least, most time.Duration
	}{
		"accepted, however late":     {outcome.Delivered, store.Job{Age: 2000 * s}, 0, store.Delivered, 0, 0},
		"refused":                    {outcome.UpstreamRefused, store.Job{}, 0, store.Dead, 0, 0},
		"the first failure":          {outcome.UpstreamFailed, store.Job{}, s, store.Waiting, 9 * s, 11 * s},
		"the last wait repeats":      {outcome.UpstreamFailed, store.Job{Round: 9}, 0, store.Waiting, 90 * s, 110 * s},
		"a replay starts over":       {outcome.UpstreamFailed, store.Job{Attempts: 9}, 0, store.Waiting, 9 * s, 11 * s},
		"Retry-After":                {outcome.UpstreamFailed, store.Job{}, 300 * s, store.Waiting, 300 * s, 300 * s},
		"a last try at the very end": {outcome.UpstreamFailed, store.Job{Age: 995 * s}, 300 * s, store.Waiting, 5 * s, 5 * s},
		"given up":                   {outcome.UpstreamFailed, store.Job{Age: 1000 * s}, 0, store.Dead, 0, 0},
	} {
		waits := make(map[time.Duration]bool)
		for range 100 {
			state, wait := policy.Next(c.job, Result{Attempt: &store.Attempt{Outcome: c.code}, RetryAfter: c.retryAfter})
			if waits[wait] = true; state != c.state || wait < c.least || wait > c.most {
				t.Fatalf("%s: got %v in %v", name, state, wait)
			}
		}
		if c.least < c.most && len(waits) == 1 {
			t.Errorf("%s: there is no jitter", name)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Unix(1_800_000_000, 0).UTC()
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, now.Add(time.Hour).Format(http.TimeFormat): time.Hour, now.Add(-time.Hour).Format(http.TimeFormat): 0,
		"": 0, "-1": 0, "soon": 0, "9999999999999999999": (1<<31 - 1) * time.Second,
	} {
		if got := RetryAfter(value, now); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}
