package redisstore

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"caddy-connect-verify/internal/store"
)

//go:embed ledger.lua
var ledger string

// The first line makes a full or read-only Redis refuse a script before it has
// written anything. Steps that admit no new event run even when it is full:
// they record results, and free the room.
var (
	admitting = redis.NewScript("#!lua\n" + ledger)
	finishing = redis.NewScript("#!lua flags=allow-oom\n" + ledger)
)

// maxBatch keeps a script short, and its arguments within Lua's stack.
const maxBatch = 256

// step is one call of a function in ledger.lua.
type step struct {
	ctx       context.Context
	partition *partition
	name      string
	args      []any
	// admits marks a step that takes on a new event.
	admits bool
	// holds marks one that must not be evicted, and durability is what Redis must confirm.
	holds      bool
	durability store.Durability

	reply any
	err   error
	done  chan struct{}
}

// server batches the steps for one master. Those that wait for a disk or a
// replica have a lane of their own, so that they delay no others.
type server struct {
	client         *redis.Client
	quick, durable lane
	settings       settingsCache
}

// lane sends whatever queued up during its previous round trip, so a lone step
// never waits for company.
type lane struct {
	mu      sync.Mutex
	queued  []*step
	sending bool
}

// run carries out steps, and returns the first error among them.
func (s *Store) run(ctx context.Context, steps ...*step) error {
	for _, st := range steps {
		st.ctx, st.done = ctx, make(chan struct{})
		s.submit(st)
	}
	var first error
	for _, st := range steps {
		select {
		case <-st.done:
			if first == nil {
				first = st.err
			}
		case <-ctx.Done():
			return fmt.Errorf("no answer from Redis in time: %w", ctx.Err())
		}
	}
	return first
}

func (s *Store) submit(st *step) {
	srv, err := s.serverFor(st.ctx, st.partition)
	if err != nil {
		st.finish(nil, err)
		return
	}
	l := &srv.quick
	if st.holds {
		l = &srv.durable
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued = append(l.queued, st)
	if !l.sending {
		l.sending = true
		go func() {
			for batch := l.next(); batch != nil; batch = l.next() {
				s.send(srv, batch)
			}
		}()
	}
}

func (s *Store) serverFor(ctx context.Context, p *partition) (*server, error) {
	client, err := s.masterFor(ctx, p.prefix)
	if err != nil {
		s.failed()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.servers[client] == nil {
		s.servers[client] = &server{client: client}
	}
	return s.servers[client], nil
}

// failed makes a cluster client look again for who serves which slots.
func (s *Store) failed() {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		cluster.ReloadState(context.Background())
	}
}

// next returns nil, and ends the sender's turn, when nothing is queued.
func (l *lane) next() []*step {
	store.LetOthersJoin(func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.queued)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	// A step whose caller has given up would only leave a claim that nobody settles.
	l.queued = slices.DeleteFunc(l.queued, func(st *step) bool { return st.ctx.Err() != nil })
	n := min(len(l.queued), maxBatch)
	if n == 0 {
		l.queued, l.sending = nil, false
		return nil
	}
	batch := l.queued[:n:n]
	l.queued = l.queued[n:]
	return batch
}

func (st *step) finish(reply any, err error) {
	st.reply, st.err = reply, err
	close(st.done)
}

func (st *step) succeeded() bool {
	select {
	case <-st.done:
		return st.err == nil
	default:
		return false
	}
}

// call is the steps of a batch that one script runs.
type call struct {
	partition *partition
	script    *redis.Script
	steps     []*step
	cmd       *redis.Cmd
}

func group(batch []*step) (calls []*call) {
	for _, st := range batch {
		script := finishing
		if st.admits {
			script = admitting
		}
		i := slices.IndexFunc(calls, func(c *call) bool { return c.partition == st.partition && c.script == script })
		if i < 0 {
			i, calls = len(calls), append(calls, &call{partition: st.partition, script: script})
		}
		calls[i].steps = append(calls[i].steps, st)
	}
	return calls
}

// send runs a batch in one round trip, with its confirmation on the same connection.
func (s *Store) send(srv *server, batch []*step) {
	ctx := store.Deadline()
	var confirm confirmation
	if batch[0].holds {
		batch, confirm = s.screen(ctx, srv, batch)
	}
	calls := group(batch)
	s.exec(ctx, srv, calls, &confirm, (*redis.Script).EvalSha)
	// A server that has restarted has forgotten the scripts, and ran none of those calls.
	var unknown []*call
	for _, c := range calls {
		if c.cmd.Err() != nil && redis.HasErrorPrefix(c.cmd.Err(), "NOSCRIPT") {
			unknown = append(unknown, c)
		} else {
			s.answer(c, &confirm)
		}
	}
	s.exec(ctx, srv, unknown, &confirm, (*redis.Script).Eval)
	for _, c := range unknown {
		s.answer(c, &confirm)
	}
}

type evaluator func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd

func (s *Store) exec(ctx context.Context, srv *server, calls []*call, confirm *confirmation, eval evaluator) {
	if len(calls) == 0 {
		return
	}
	pipe := srv.client.Pipeline()
	for _, c := range calls {
		args := append(make([]any, 0, 2+9*len(c.steps)), store.Format, s.logLimit)
		for _, st := range c.steps {
			args = append(append(args, st.name, len(st.args)), st.args...)
		}
		c.cmd = eval(c.script, ctx, pipe, []string{c.partition.prefix}, args...)
	}
	confirm.ask(ctx, pipe)
	_, _ = pipe.Exec(ctx) // each command keeps its own error
}

func (s *Store) answer(c *call, confirm *confirmation) {
	replies, err := c.cmd.Slice()
	if err == nil && len(replies) != len(c.steps) {
		err = errors.New("the script's reply is cut short")
	}
	if err != nil {
		s.failed()
		err = explain(err)
	}
	for i, st := range c.steps {
		if err != nil {
			st.finish(nil, err)
		} else {
			st.finish(replies[i], confirm.check(st.durability))
		}
	}
}

// explain adds the fix to the errors that a setting causes.
func explain(err error) error {
	if format, ok := strings.CutPrefix(err.Error(), "NEWERFORMAT "); ok {
		return store.NewerFormat(format)
	}
	for prefix, fix := range map[string]string{
		"OOM":             "raise maxmemory, or drop dead letters",
		"READONLY":        "point redis at the master, or use `redis sentinel`",
		"Error compiling": "Redis 7.0 or later is needed",
		"MOVED":           "if this lasts, check that the option reads `redis cluster <url>`",
	} {
		if redis.HasErrorPrefix(err, prefix) {
			return fmt.Errorf("%w; %s", err, fix)
		}
	}
	return err
}
