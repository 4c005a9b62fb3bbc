package redisstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"caddy-connect-verify/internal/store"
	"caddy-connect-verify/internal/store/storetest"
	"caddy-connect-verify/internal/testbed"
)

var ctx = context.Background()

func opener(mode, url string) storetest.Opener {
	return func(name string, logLimit int) (store.Store, error) {
		return Open(Options{Address: Address{Mode: mode, URL: url}, Name: name, LogLimit: logLimit})
	}
}

func subject(t *testing.T, url string) *storetest.Subject {
	return storetest.New(t, opener("", url), "a", store.LogLimit)
}

func enqueue(s *storetest.Subject, id string, durability store.Durability) (store.Verdict, error) {
	return s.Store.Enqueue(ctx, storetest.Event(id), storetest.Payload(id), rand.Text(), durability)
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
		storetest.Run(t, opener("", testbed.StartRedisProgram(t, program, testbed.Durable...).URL()))
	})
}

func TestSuiteAndFailover(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testbed.Fleet{Sentinel: testbed.StartSentinel, Cluster: testbed.StartCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fleet := start(t)
			storetest.Run(t, opener(fleet.Mode, fleet.URL))

			for _, master := range fleet.Masters() {
				master.Run("FLUSHALL")
			}
			s := storetest.New(t, opener(fleet.Mode, fleet.URL), "a", store.LogLimit)
			const events = 300
			for i := range events {
				s.Enqueue(storetest.Event(fmt.Sprint(i)))
			}
			for _, master := range fleet.Masters() {
				if keys := master.DBSize(ctx).Val(); keys < events/2 {
					t.Errorf("a shard has only %d keys", keys)
				}
			}
			fleet.FailOver(0)
			for i := range events {
				testbed.Eventually(t, "the event is known after the failover", func() bool {
					verdict, _ := enqueue(s, fmt.Sprint(i), store.DefaultDurability)
					if verdict == store.Admitted {
						t.Fatalf("event %d was lost", i)
					}
					return verdict == store.Duplicate
				})
			}
		})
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

func TestDurabilityIsNeverLowered(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		server := testbed.StartRedisProgram(t, program)
		s := subject(t, server.URL())
		refuses(s, store.DefaultDurability, "appendonly yes")
		refuses(s, store.Replica, "needs a connected replica")
		s.Equal(s.Counts(), []int{0, 0})
		verdict, err := enqueue(s, "a", 0)
		s.Equal([]any{verdict, err, s.Claim("a", "inline")}, []any{store.Admitted, nil, store.Duplicate})

		server.Run("CONFIG", "SET", "appendonly", "yes", "appendfsync", "no")
		refuses(s, store.AOF, "appendfsync always")
		server.Run("CONFIG", "SET", "appendfsync", "always")
		accepts(s, store.AOF)

		server.Run("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		refuses(s, 0, "maxmemory-policy noeviction")
		server.Run("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
		accepts(s, store.AOF)
		warnings, err := s.Store.Check(ctx, new(store.AOF))
		s.Equal([]any{len(warnings), err}, []any{1, nil})
	})
}

func TestAnUnconfirmedWriteIsNoDuplicateUntilItIsDurable(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		master, replica := testbed.StartRedisProgram(t, program), testbed.StartRedisProgram(t, program)
		replica.Run("REPLICAOF", "127.0.0.1", master.Port)
		s := subject(t, master.URL())
		accepts(s, store.Replica)
		testbed.Must(t, replica.Cmd.Process.Signal(syscall.SIGSTOP))
		for range 2 {
			if verdict, err := enqueue(s, "a", store.Replica); err == nil {
				t.Errorf("got verdict %d with no replica holding the event", verdict)
			}
			// The retry comes on a connection that has written nothing.
			s.Reopen()
		}
		s.Equal(*s.Held("a"), storetest.Payload("a"))
		testbed.Must(t, replica.Cmd.Process.Signal(syscall.SIGCONT))
		testbed.Eventually(t, "it is a duplicate", func() bool { verdict, _ := enqueue(s, "a", store.Replica); return verdict == store.Duplicate })
	})
}

func TestALostReplyChangesNothing(t *testing.T) {
	t.Parallel()
	relay := testbed.StartRelay(t, testbed.StartRedis(t, testbed.Durable...).Address())
	s := subject(t, "redis://"+relay.Address)
	s.Inline(storetest.Event("loads the scripts"), store.Delivered)
	var lost atomic.Int32
	loseNext := func(step string) {
		var done atomic.Bool
		relay.LoseReply.Store(new(func(request []byte) bool {
			return bytes.Contains(request, []byte("\r\n"+step+"\r\n")) && !done.Swap(true) && lost.Add(1) > 0
		}))
	}
	a, b := storetest.Event("a"), storetest.Event("b")
	loseNext("claim")
	s.Equal(s.Claim("a", "me"), store.Admitted)
	loseNext("settle_claim")
	s.Settle(a, "me", store.Delivered)
	loseNext("enqueue")
	s.Equal(s.Enqueue(b), store.Admitted)
	loseNext("take")
	jobs, owner := s.Take(1, time.Hour)
	loseNext("settle_job")
	s.Finish(b, owner, store.Waiting, time.Hour)
	s.Equal([]int{int(lost.Load()), len(jobs), s.Record("a").Attempts, s.Record("b").Attempts, s.Record("b").Duplicates}, []int{5, 1, 1, 1, 0})
}

func TestAFullRedisRefusesEventsButStillDrains(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		server := testbed.StartRedisProgram(t, program, testbed.Durable...)
		s := subject(t, server.URL())
		s.Enqueue(storetest.Event("a"))
		server.Run("CONFIG", "SET", "maxmemory", "1")
		refuses(s, store.AOF, "raise maxmemory")
		job, owner := s.Await("a", time.Hour)
		s.Finish(job.Event, owner, store.Delivered, 0)
		s.Equal(s.Counts(), []int{0, 0})
		server.Run("CONFIG", "SET", "maxmemory", "0")
		accepts(s, store.AOF)
	})
}

func TestAnEventWhosePayloadVanishedBlocksNothing(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t, testbed.Durable...)
	s := subject(t, server.URL())
	s.Enqueue(storetest.Event("a"))
	server.Run("DEL", server.Keys(ctx, "cv:{0}:a:p*").Val()[0])
	s.Enqueue(storetest.Event("b"))
	s.Await("b", time.Hour)
	s.Equal(s.Counts(), []int{1, 1})
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	s := subject(t, server.URL())
	accepts(s, 0)
	s.Equal(server.Run("GETSET", "cv:{0}:a:format", store.Format+1), store.Format)
	refuses(s, 0, "format 2")
}

func TestOnlyEndpointsThatNobodyServesAreUnserved(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	server.Run("ZADD", servedKey, time.Now().Unix(), "live", 1, "gone", 1, "a")
	s := subject(t, server.URL())
	names, err := s.Store.(*Store).Unserved(ctx)
	s.Equal([]any{names, err}, []any{[]string{"gone"}, nil})
}

func TestAddressErrorsAndNamesHoldNoPassword(t *testing.T) {
	for _, mode := range []string{"", Sentinel, Cluster} {
		for _, url := range []string{
			"redis://:hunter2@host:port", "redis://:hun%ter2@host", "redis://u:hunter2/x@host:6379", "redis://u:1/hunter2@host", "redis://u:1/hunter2/a@host",
			"redis://u:1?hunter2@host", "hunter2://x", "hunter2", "redis://:hunter2@host?db=hunter2", "redis://:hunter 2@host", "redis://host?dial_timeout=hunter2",
		} {
			err := Address{Mode: mode, URL: url}.Validate()
			if err == nil || strings.Contains(err.Error(), "hun") || strings.Contains(err.Error(), "ter2") {
				t.Errorf("%s %s: %v", mode, url, err)
			}
		}
	}
	if name := (Address{URL: "redis://u:hunter2@host:1/2?password=hunter2&master_name=m"}).String(); name != "redis://host:1/2?master_name=m" {
		t.Errorf("got %s", name)
	}
}
