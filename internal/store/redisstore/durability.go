package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"caddy-connect-verify/internal/store"
)

const (
	// settingsLast is how long a look at a server's settings is trusted.
	settingsLast = 500 * time.Millisecond
	// confirmWithin spans one fsync under `appendfsync everysec`, with room to spare.
	confirmWithin = 2 * time.Second
)

// settings is what INFO says, which managed services allow where CONFIG is blocked.
type settings struct {
	version, eviction string
	aof, replicas     bool
}

type settingsCache struct {
	mu       sync.Mutex
	settings settings
	readAt   time.Time
}

func (s *Store) settingsOf(ctx context.Context, srv *server) (settings, error) {
	cache := &srv.settings
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.readAt) < settingsLast {
		return cache.settings, nil
	}
	info := srv.client.InfoMap(ctx)
	err := info.Err()
	if err == nil && info.Item("Replication", "role") == "slave" {
		// The refusal of a write is what makes go-redis drop the connection and find the master.
		err = explain(cmp.Or(srv.client.Del(ctx, s.partitions[0].prefix).Err(), errors.New("the server was a replica")))
	}
	if err != nil {
		s.failed()
		return settings{}, err
	}
	cache.readAt, cache.settings = time.Now(), settings{
		version:  info.Item("Server", "redis_version"),
		eviction: info.Item("Memory", "maxmemory_policy"),
		aof:      info.Item("Persistence", "aof_enabled") == "1",
		replicas: info.Item("Replication", "connected_slaves") != "0",
	}
	return cache.settings, nil
}

// lacksWaitAOF is true of 7.0 alone, since earlier releases cannot run the scripts.
func (s settings) lacksWaitAOF() bool { return strings.HasPrefix(s.version, "7.0.") }

// refusal says why the server cannot hold events at this durability.
func (s settings) refusal(durability store.Durability) error {
	switch {
	case strings.HasPrefix(s.eviction, "allkeys"):
		return fmt.Errorf("with maxmemory-policy %s, Redis may evict waiting events; set maxmemory-policy noeviction", s.eviction)
	case durability&store.AOF != 0 && !s.aof:
		return errors.New("durability aof needs Redis's append-only file; set appendonly yes and appendfsync always, or, for a service that has none, `durability replica`")
	case durability&store.Replica != 0 && !s.replicas:
		return errors.New("durability replica needs a connected replica, and Redis has none; add one with replicaof, or set `durability aof`")
	}
	return nil
}

// screen refuses, before anything is written, the steps that the server's
// settings rule out. It returns the rest, and what must be confirmed for them.
func (s *Store) screen(ctx context.Context, srv *server, batch []*step) ([]*step, confirmation) {
	settings, err := s.settingsOf(ctx, srv)
	confirm := confirmation{byConfig: settings.lacksWaitAOF()}
	return slices.DeleteFunc(batch, func(st *step) bool {
		refusal := err
		if refusal == nil {
			refusal = settings.refusal(st.durability)
		}
		if refusal != nil {
			st.finish(nil, refusal)
			return true
		}
		confirm.wanted |= st.durability
		return false
	}), confirm
}

// confirmation is the commands that follow a write to prove it durable.
type confirmation struct {
	wanted store.Durability
	// byConfig stands in for WAITAOF: under `appendfsync always`, a reply comes after its fsync.
	byConfig bool

	aof, replica *redis.Cmd
	config       *redis.MapStringStringCmd
}

func (c *confirmation) ask(ctx context.Context, pipe redis.Pipeliner) {
	if c.wanted&store.AOF != 0 && c.byConfig {
		c.config = redis.NewMapStringStringCmd(ctx, "CONFIG", "GET", "appendonly", "appendfsync", "no-appendfsync-on-rewrite")
		_ = pipe.Process(ctx, c.config) // this only queues it
	} else if c.wanted&store.AOF != 0 {
		c.aof = pipe.Do(ctx, "WAITAOF", 1, 0, confirmWithin.Milliseconds())
	}
	if c.wanted&store.Replica != 0 {
		c.replica = pipe.Do(ctx, "WAIT", 1, confirmWithin.Milliseconds())
	}
}

func (c *confirmation) check(durability store.Durability) error {
	if durability&store.AOF != 0 {
		if err := c.checkAOF(); err != nil {
			return err
		}
	}
	if durability&store.Replica != 0 {
		if replicas, err := c.replica.Int(); err != nil {
			return fmt.Errorf("durability replica: %w", err)
		} else if replicas < 1 {
			return errors.New("durability replica: no replica confirmed the write; check that one is connected and keeping up")
		}
	}
	return nil
}

func (c *confirmation) checkAOF() error {
	if c.byConfig {
		config, err := c.config.Result()
		if err != nil {
			return fmt.Errorf("durability aof on Redis 7.0 must read appendfsync with CONFIG GET; allow that, move to 7.2 or later, or set `durability replica`: %w", err)
		} else if config["appendonly"] != "yes" || config["appendfsync"] != "always" || config["no-appendfsync-on-rewrite"] != "no" {
			return errors.New("durability aof on Redis 7.0 needs appendonly yes, appendfsync always and no-appendfsync-on-rewrite no; set those, or move to 7.2 or later")
		}
		return nil
	}
	counts, err := c.aof.Int64Slice()
	if err != nil {
		return fmt.Errorf("durability aof: %w", err)
	} else if len(counts) == 0 || counts[0] < 1 {
		return errors.New("durability aof: Redis did not fsync the write in time; set appendfsync always, and check its disk")
	}
	return nil
}

// Check implements store.Store. It asks every master that holds a partition.
func (s *Store) Check(ctx context.Context, inbox *store.Durability) (warnings []string, _ error) {
	var steps []*step
	seen := make(map[*server]bool)
	for _, p := range s.partitions {
		srv, err := s.serverFor(ctx, p)
		if err != nil {
			return nil, err
		} else if seen[srv] {
			continue
		}
		seen[srv] = true
		settings, err := s.settingsOf(ctx, srv)
		if err != nil {
			return nil, err
		}
		warning := "with maxmemory-policy " + settings.eviction + ", Redis may evict ids and let duplicates through; set maxmemory-policy noeviction"
		if settings.eviction != "noeviction" && settings.eviction != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
		if inbox != nil {
			// Waiting for an fsync here would hold up real events; the settings say enough.
			if err := srv.checkSettings(ctx, settings, s.required(*inbox)); err != nil {
				return warnings, err
			}
		}
		steps = append(steps, &step{partition: p, name: "ping", admits: true})
	}
	return warnings, s.run(ctx, steps...)
}

func (srv *server) checkSettings(ctx context.Context, settings settings, durability store.Durability) error {
	if err := settings.refusal(durability); err != nil || !settings.lacksWaitAOF() {
		return err
	}
	confirm, pipe := confirmation{wanted: durability & store.AOF, byConfig: true}, srv.client.Pipeline()
	confirm.ask(ctx, pipe)
	_, _ = pipe.Exec(ctx) // check reads the command's error
	return confirm.check(confirm.wanted)
}
