package inbox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"caddy-connect-verify/internal/store"
)

// Queue is what an inbox needs of a store.
type Queue interface {
	Exchange(ctx context.Context, results []store.Result, want store.Want, policy store.RetentionPolicy) (store.Batch, error)
	Payload(ctx context.Context, key store.Key) (*store.Payload, error)
	Apply(ctx context.Context, change store.Change, keys []store.Key, policy store.RetentionPolicy) ([]store.Key, error)
	// Vet checks a job against what its store cannot know, and may mark it late. It gives a
	// result if the call must not be made now. done must be called when the job is over.
	Vet(job *store.Job) (instead *store.Result, done func())
}

// source is a store that an inbox drains. One step records its results and
// takes its next jobs, so a store that records nothing gives no more work.
type source struct {
	inbox *Inbox
	queue Queue
	woken chan struct{}

	// The rest is guarded by the inbox's mutex.
	results []store.Result
	// hurry has the events to make due once the results are recorded.
	hurry []store.Key
	// config is the last one, which still serves for recording once there is none.
	config   *Config
	leased   int
	stopping bool
	// roundTrip is how long an exchange has been taking.
	roundTrip time.Duration
	// err is why the last exchange failed, and loadErr why the last large payload could not be read.
	err, loadErr error
	lastLoad     time.Time
	// restUntil lets other instances record their results after the store's outage, in which their leases may have run out.
	restUntil time.Time
	// inVain is when an exchange last had nothing to record and got no job, while some type had no room.
	inVain time.Time
}

const (
	// maxResults keeps one exchange short.
	maxResults = 1000
	// vainPause is how soon such an exchange is tried again. Each new event wakes the
	// source, and behind an app that is slow or down, asking every time would slow the senders.
	vainPause = 20 * time.Millisecond
)

func (in *Inbox) addSource(queue Queue) *source {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := &source{inbox: in, queue: queue, woken: make(chan struct{}, 1), config: in.config}
	in.sources = append(in.sources, s)
	return s
}

// wake makes the source look for due events. It does not block.
func (s *source) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// stop takes no more jobs. run returns once the running ones are recorded.
func (s *source) stop() {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	s.stopping = true
	s.inbox.putBack(func(t *task) bool { return t.source == s })
	s.wake()
}

func (s *source) add(t *task, result store.Result) {
	result.Event, result.Owner = t.Event, t.Lease.Owner
	s.results = append(s.results, result)
}

func (s *source) run() {
	defer s.leave()
	// The owner stays the same until an answer comes, so that the jobs of a lost one are given again.
	owner, timer := store.NewOwner(), time.NewTimer(0)
	defer timer.Stop()
	var retrier store.Retrier
	for {
		wait, over, err := s.exchange(owner)
		if err != nil {
			worthRetrying := retrier.Pause()
			if over && !worthRetrying {
				return
			}
			continue
		}
		if over {
			return
		}
		owner, retrier = store.NewOwner(), store.Retrier{}
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.woken:
			}
		}
	}
}

func (s *source) leave() {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	s.inbox.sources = slices.DeleteFunc(s.inbox.sources, func(other *source) bool { return other == s })
}

// exchange goes to the store once, if there is reason to. over says that the source is stopping and has no call running.
func (s *source) exchange(owner string) (wait time.Duration, over bool, err error) {
	in := s.inbox
	store.LetOthersJoin(func() int {
		in.mu.Lock()
		defer in.mu.Unlock()
		return len(s.results)
	})
	// Whatever has happened so far is covered by this step.
	select {
	case <-s.woken:
	default:
	}
	started := time.Now()
	in.mu.Lock()
	in.dispatch(started)
	s.config = cmp.Or(in.config, s.config)
	results, hurry := s.results[:min(len(s.results), maxResults)], s.hurry
	asked := request{config: s.config, throttled: in.throttle.limitsAll(started)}
	asked.Want, wait = in.want(s, started)
	if len(in.ready) > 0 {
		wait = min(wait, readyTimeout)
	}
	needed := len(results) > 0 || asked.Jobs > 0 || s.err != nil && !s.stopping
	over = s.stopping && s.leased == 0
	in.mu.Unlock()
	if !needed {
		return wait, over, nil
	}

	asked.Lease = store.NewLease(asked.config.Timeout)
	asked.Lease.Owner = owner
	batch, err := s.send(results, hurry, asked)

	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil && s.err != nil {
		s.restUntil, wait = time.Now().Add(time.Second), 0
	}
	s.err = err
	if err != nil {
		// A store that is down must not hold up the events that the endpoint's other stores have for these lanes.
		in.freeLanes(s.results)
		return 0, over, err
	}
	in.freeLanes(results)
	s.results, s.hurry = slices.Delete(s.results, 0, len(results)), s.hurry[len(hurry):]
	s.roundTrip += (time.Since(started) - s.roundTrip) / 4
	in.receive(s, batch.Jobs, asked)
	if len(results)+len(batch.Jobs) == 0 && slices.Contains(slices.Collect(maps.Values(asked.Types)), 0) {
		s.inVain = started
	}
	if len(s.results) > 0 || s.stopping {
		return 0, false, nil
	}
	if asked.Jobs > 0 {
		wait = min(wait, batch.Wait)
	}
	if len(in.ready) > 0 {
		wait = min(wait, readyTimeout)
	}
	return wait, false, nil
}

func (s *source) send(results []store.Result, hurry []store.Key, asked request) (store.Batch, error) {
	ctx, cancel := context.WithTimeout(context.Background(), store.Timeout)
	defer cancel()
	batch, err := s.queue.Exchange(ctx, results, asked.Want, asked.config.Retention)
	if err != nil {
		asked.config.OnError(err)
	} else if len(hurry) > 0 {
		// If this fails, those few events only wait out their backoff.
		_, _ = s.queue.Apply(ctx, store.Change{Action: store.Hurry, States: []store.State{store.Waiting}}, hurry, asked.config.Retention)
	}
	return batch, err
}
