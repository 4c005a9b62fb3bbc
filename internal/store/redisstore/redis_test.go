package redisstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/embedded"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

var ctx = context.Background()

func opener(address Address) storetest.Opener {
	return func(options store.Options) (store.Store, error) { return Open(address, options) }
}

func named(t *testing.T, address Address, name string) *storetest.Subject {
	return storetest.New(t, opener(address), name, store.LogLimit)
}

func subject(t *testing.T, url string) *storetest.Subject { return named(t, Address{URL: url}, "a") }

func addressOf(fleet *testbed.Fleet) Address { return Address{Mode: fleet.Mode, URL: fleet.URL} }

// another gives the address a client of its own, as in another process.
func another(address Address) Address {
	separator := "?"
	if strings.Contains(address.URL, "?") {
		separator = "&"
	}
	address.URL += separator + "client_name=" + rand.Text()
	return address
}

func enqueue(s *storetest.Subject, id string, durability store.Durability) (store.Verdict, error) {
	arrival := storetest.Arrival(storetest.Event(id))
	arrival.Durability = durability
	admission, err := s.Store.Enqueue(ctx, arrival)
	return admission.Verdict, err
}

// refuses waits until events are refused for a reason that has this text.
func refuses(s *storetest.Subject, durability store.Durability, text string) {
	s.Helper()
	testbed.Eventually(s, "the refusal mentions "+text, func() bool {
		_, err := enqueue(s, rand.Text(), durability)
		return err != nil && strings.Contains(err.Error(), text)
	})
}

func accepts(s *storetest.Subject, durability store.Durability) {
	s.Helper()
	testbed.Eventually(s, "events are accepted", func() bool {
		verdict, _ := enqueue(s, rand.Text(), durability)
		return verdict == store.Admitted
	})
}

func onEachServer(t *testing.T, test func(t *testing.T, program string)) {
	t.Parallel()
	for _, program := range testbed.RedisServers(t) {
		t.Run(filepath.Base(program), func(t *testing.T) { test(t, program) })
	}
}

func TestSuite(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		storetest.Run(t, opener(Address{URL: testbed.StartRedisProgram(t, program, testbed.Durable...).URL()}))
	})
}

func embeddedOpener(t *testing.T, clock *storetest.Clock) storetest.Opener {
	dir := t.TempDir()
	return func(options store.Options) (store.Store, error) {
		return embedded.Open(embedded.Options{Options: options, Dir: dir, Logger: zap.NewNop(), Clock: clock.Now})
	}
}

func TestItAnswersAsTheEmbeddedStoreDoes(t *testing.T) {
	t.Parallel()
	address := Address{URL: testbed.StartRedis(t, testbed.Durable...).URL()}
	storetest.Differential(t, func(t *testing.T) storetest.Pair {
		return storetest.Pair{First: opener(address), Second: embeddedOpener(t, nil)}
	})
}

func TestItAnswersAsTheEmbeddedStoreDoesWhileTheClockSteps(t *testing.T) {
	t.Parallel()
	storetest.Differential(t, func(t *testing.T) storetest.Pair {
		server, setOffset := testbed.StartRedisOnFakeTime(t, testbed.Durable...)
		clock := &storetest.Clock{OnStep: setOffset}
		return storetest.Pair{First: opener(Address{URL: server.URL()}), Second: embeddedOpener(t, clock), Clock: clock}
	})
}

// A deployment is slow to start, so one serves several tests, of which the failover is the last.
func TestDeployments(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testbed.Fleet{Sentinel: testbed.StartSentinel, Cluster: testbed.StartCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fleet := start(t)
			t.Run("suite", func(t *testing.T) { storetest.Run(t, opener(addressOf(fleet))) })
			t.Run("format 1 opens whole", func(t *testing.T) { format1OpensWhole(t, addressOf(fleet)) })
			t.Run("a rolling upgrade doubles nothing", func(t *testing.T) { aRollingUpgradeDoublesNothing(t, addressOf(fleet)) })
			if name == Cluster {
				t.Run("a silent shard delays only its own endpoints", func(t *testing.T) { aSilentShardDelaysOnlyItsOwnEndpoints(t, fleet) })
			}
			t.Run("a failover loses nothing", func(t *testing.T) { aFailoverLosesNothing(t, fleet) })
		})
	}
}

func aFailoverLosesNothing(t *testing.T, fleet *testbed.Fleet) {
	const events = 10
	var endpoints []*storetest.Subject
	for i := range 20 {
		s := named(t, addressOf(fleet), fmt.Sprint("tenant ", i))
		for i := range events {
			s.Enqueue(storetest.Event(fmt.Sprint(i)))
		}
		endpoints = append(endpoints, s)
	}
	for _, master := range fleet.Masters() {
		if len(master.Keys(ctx, "cv:2:*tenant*:log").Val()) == 0 {
			t.Error("a shard has no endpoint")
		}
	}
	fleet.FailOver(0)
	for _, s := range endpoints {
		for i := range events {
			testbed.Eventually(t, "the event is known after the failover", func() bool {
				verdict, _ := enqueue(s, fmt.Sprint(i), store.DefaultDurability)
				if verdict == store.Admitted {
					t.Fatalf("event %d was lost", i)
				}
				return verdict == store.Duplicate
			})
		}
	}
}

func TestClusterTagsAreEvenlySpaced(t *testing.T) {
	t.Parallel()
	node := testbed.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(testbed.FreePort(t)))
	for i, tag := range clusterTags {
		if slot := node.ClusterKeySlot(ctx, tag).Val(); int(slot)*len(clusterTags)/16384 != i {
			t.Errorf("tag %d is in slot %d", i, slot)
		}
	}
}

func TestALostReplyChangesNothing(t *testing.T) {
	t.Parallel()
	relay := testbed.StartRelay(t, testbed.StartRedis(t, testbed.Durable...).Address())
	s := subject(t, "redis://"+relay.Address)
	s.Inline(storetest.Event("loads the scripts"), store.Accept)
	var lost atomic.Int32
	loseNext := func(step string) {
		var done atomic.Bool
		relay.LoseReply.Store(new(func(request []byte) bool {
			return bytes.Contains(request, []byte(step)) && !done.Swap(true) && lost.Add(1) > 0
		}))
	}
	a := storetest.Grouped("a", "w", 1)
	loseNext("claim")
	s.Equal(s.Claim(a, "me"), store.Admitted)
	loseNext("settle")
	s.Settle(a, "me", store.Accept)
	loseNext("enqueue")
	s.Equal(s.Enqueue(storetest.Event("b")), store.Admitted)
	loseNext("enqueue")
	s.Equal(s.Quarantine(storetest.Event("c")), store.Admitted)
	loseNext("exchange")
	job := s.Next("b")
	loseNext("exchange")
	s.Finish(job, store.Retry, time.Hour)
	s.Equal([]int{int(lost.Load()), s.Record("a").Attempts, s.Record("b").Attempts, s.Record("b").Duplicates, s.Record("c").Duplicates},
		[]int{6, 1, 1, 0, 0})
}

func TestAnEventWhosePayloadVanishedBlocksNothing(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t, testbed.Durable...)
	s := subject(t, server.URL())
	s.Enqueue(storetest.Ordered("a", "w", 1))
	server.Run("DEL", server.Keys(ctx, "cv:2:{0}:a:p*").Val()[0])
	s.Enqueue(storetest.Ordered("b", "w", 2))
	job := s.Next("a")
	s.Equal(job.Payload == nil, true)
	s.Finish(job, store.GiveUp, 0)
	s.Next("b")
}

func TestADrainedInboxLeavesOnlyTheLogAndKeysThatExpire(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t, testbed.Durable...)
	s := subject(t, server.URL())
	s.Enqueue(storetest.Grouped("a", "w", 1), storetest.Ordered("b", "w", 2), storetest.Ordered("c", "w", 3), storetest.Event("d"))
	for _, job := range s.Take() {
		s.Finish(job, store.StepAside, 0)
	}
	s.Equal(len(s.Drain()), 4)
	s.Equal(lasting(server, "cv:2:*"), "[cv:2:{0}:a:facets cv:2:{0}:a:log cv:2:{0}:a:meta cv:2:{0}:a:state1]")
}

// lasting lists the keys that have no expiry.
func lasting(server *testbed.Redis, pattern string) []string {
	keys := slices.DeleteFunc(server.Keys(ctx, pattern).Val(), func(key string) bool { return server.TTL(ctx, key).Val() != -1 })
	slices.Sort(keys)
	return keys
}
