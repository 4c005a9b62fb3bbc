package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// Durable is the settings that the inbox's default durability needs on every version.
var Durable = []string{"--appendonly", "yes", "--appendfsync", "always"}

// go-redis would log every refused dial to a server that a test has killed.
func init() { logging.Disable() }

// Redis is one server.
type Redis struct {
	*Process
	*redis.Client
	Port int
	// Dir holds its files.
	Dir string

	t        testing.TB
	program  string
	settings []string
	// env is added to its environment.
	env []string
}

// RedisServers returns the servers to test against: redis-server from the PATH,
// and any named in CONNECT_VERIFY_REDIS_SERVERS, separated by spaces.
func RedisServers(t testing.TB) []string {
	return append([]string{Program(t, "redis-server")}, strings.Fields(os.Getenv("CONNECT_VERIFY_REDIS_SERVERS"))...)
}

// StartRedis starts redis-server with these settings.
func StartRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	return StartRedisProgram(t, Program(t, "redis-server"), settings...)
}

// StartRedisProgram is StartRedis for another build, such as Valkey.
func StartRedisProgram(t testing.TB, program string, settings ...string) *Redis {
	t.Helper()
	return startRedis(t, program, settings, nil)
}

// StartRedisOnFakeTime starts a server whose clock the test can set, through libfaketime. That
// cannot run Debian's build, whose allocator reads the clock as it starts, so it takes the last of RedisServers.
func StartRedisOnFakeTime(t testing.TB, settings ...string) (_ *Redis, setOffset func(time.Duration)) {
	t.Helper()
	servers := RedisServers(t)
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1") // the pattern is sound
	if len(servers) == 1 || len(libraries) == 0 {
		t.Skip("this needs libfaketime and a server in CONNECT_VERIFY_REDIS_SERVERS, which `make test` gets on Debian with micromamba")
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "offset")
	setOffset = func(offset time.Duration) {
		// The server reads the file at any moment, so it must never be half written.
		Must(t, os.Rename(WriteFile(t, dir, "next", fmt.Sprintf("%+.0f\n", offset.Seconds())), file))
	}
	setOffset(0)
	env := []string{"LD_PRELOAD=" + libraries[0], "FAKETIME_TIMESTAMP_FILE=" + file, "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"}
	return startRedis(t, servers[len(servers)-1], settings, env), setOffset
}

func startRedis(t testing.TB, program string, settings, env []string) *Redis {
	t.Helper()
	r := &Redis{t: t, program: program, Dir: t.TempDir(), Port: FreePort(t), settings: settings, env: env}
	r.Client = redis.NewClient(&redis.Options{Addr: r.Address(), MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { _ = r.Close() })
	WriteFile(t, r.Dir, "redis.conf", "")
	r.Restart()
	return r
}

// Address is its host and port.
func (r *Redis) Address() string { return Loopback(r.Port) }

// URL is its address, for the redis option.
func (r *Redis) URL() string { return "redis://" + r.Address() }

// Restart starts the server again on the same port and files, killing it first if it runs.
func (r *Redis) Restart() {
	r.t.Helper()
	if r.Process != nil {
		r.Process.Kill()
	}
	args := []string{"redis.conf", "--bind", "127.0.0.1", "--port", strconv.Itoa(r.Port)}
	if !slices.Contains(r.settings, "--sentinel") {
		args = append(args, "--save", "", "--repl-diskless-sync-delay", "0")
	}
	cmd := exec.Command(r.program, append(args, r.settings...)...)
	cmd.Dir = r.Dir
	cmd.Env = append(cmd.Environ(), r.env...)
	r.Process = Serve(r.t, cmd, r.Address())
	Eventually(r.t, "Redis has loaded", func() bool { return r.Ping(context.Background()).Err() == nil })
}

// Kill ends the server at once.
func (r *Redis) Kill() { r.Process.Kill() }

// Run sends a command that must succeed.
func (r *Redis) Run(args ...any) any {
	r.t.Helper()
	reply, err := r.Do(context.Background(), args...).Result()
	Must(r.t, err)
	return reply
}

// Reports says whether INFO has this text.
func (r *Redis) Reports(text string) bool {
	return strings.Contains(r.Info(context.Background()).Val(), text)
}

// StartCopy starts a durable replica, and promotes it once it has all that the server had.
func (r *Redis) StartCopy() *Redis {
	r.t.Helper()
	replica := StartRedis(r.t, Durable...)
	replica.Run("REPLICAOF", "127.0.0.1", r.Port)
	Eventually(r.t, "the replica has its data", func() bool { return replica.Reports("master_link_status:up") })
	replica.Run("REPLICAOF", "NO", "ONE")
	Eventually(r.t, "the replica has written its append-only file", func() bool {
		return replica.Reports("aof_rewrite_scheduled:0") && replica.Reports("aof_rewrite_in_progress:0")
	})
	return replica
}
