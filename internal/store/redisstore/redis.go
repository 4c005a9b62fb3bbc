// Package redisstore is the store that a fleet shares. Each step is part of one
// atomic script, on the server's clock.
package redisstore

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"caddy-connect-verify/internal/store"
)

// clusterTags divide an endpoint into partitions. An event's keys share a tag,
// so one script can change them all, and the tags' slots are evenly spaced, so
// the shards share the load. They are part of the format.
var clusterTags = strings.Fields("6u by 25 f9 tf db o2 gg 8c 06 po 4v ed m1 fa iq k4 ca 4h x5 63 ez 2s yk z6 rc ab i7 c9 tx gy p8")

const (
	// servedKey scores each endpoint's name by when an instance last served it.
	servedKey = "cv:endpoints"
	// unservedAfter is well above the time between two calls of Unserved.
	unservedAfter = 2 * time.Minute
)

// Options says which store to open.
type Options struct {
	Address  Address
	Name     string
	LogLimit int
}

// Store is the Redis store.Store.
type Store struct {
	name       string
	client     redis.UniversalClient
	partitions []*partition
	// logLimit is each partition's.
	logLimit   int
	durability store.Durability

	mu      sync.Mutex
	servers map[*redis.Client]*server
	// turn is the partition that Take asks first.
	turn int
}

type partition struct {
	prefix string
	// askAt is when Take should next look here, though not before restUntil.
	// These three are guarded by Store.mu.
	askAt, restUntil time.Time
	down             bool
}

// Open prepares the store. It does not connect, so it succeeds while Redis is down.
func Open(o Options) (*Store, error) {
	dial, err := o.Address.dialer()
	if err != nil {
		return nil, err
	}
	s := &Store{name: o.Name, client: dial(), logLimit: o.LogLimit, durability: store.AOF, servers: make(map[*redis.Client]*server)}
	if o.Address.Mode != "" {
		s.durability |= store.Replica
	}
	tags := []string{"0"}
	if o.Address.Mode == Cluster {
		// The tenth more allows for partitions that fill unevenly.
		tags, s.logLimit = clusterTags, o.LogLimit*11/10/len(clusterTags)+1
	}
	for _, tag := range tags {
		s.partitions = append(s.partitions, &partition{prefix: "cv:{" + tag + "}:" + url.QueryEscape(o.Name) + ":"})
	}
	return s, nil
}

func (s *Store) partitionOf(key store.Key) *partition {
	return s.partitions[int(key[0])%len(s.partitions)]
}

// required resolves the default, which depends on whether a replica can take over.
func (s *Store) required(durability store.Durability) store.Durability {
	if durability == store.DefaultDurability {
		return s.durability
	}
	return durability
}

// Unserved marks this endpoint as served, and names the others on this Redis
// that no instance has marked lately.
func (s *Store) Unserved(ctx context.Context) ([]string, error) {
	now, err := s.client.Time(ctx).Result()
	if err != nil {
		return nil, err
	}
	if err := s.client.ZAdd(ctx, servedKey, redis.Z{Score: float64(now.Unix()), Member: s.name}).Err(); err != nil {
		return nil, err
	}
	return s.client.ZRangeArgs(ctx, redis.ZRangeArgs{
		Key: servedKey, ByScore: true, Start: "-inf", Stop: strconv.FormatInt(now.Add(-unservedAfter).Unix(), 10),
	}).Result()
}

// Close implements store.Store.
func (s *Store) Close() error { return s.client.Close() }
