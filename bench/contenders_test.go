package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"caddy-connect-verify/internal/sender"
	"caddy-connect-verify/internal/testbed"
)

// tuned is the proxy settings that the manual recommends.
const tuned = `{
	request_buffers 64KiB
	transport http {
		keepalive_idle_conns_per_host 256
	}
}`

var stores = []string{"embedded", "redis"}

var ordinary = traffic{sender: sender.Connect, types: []string{"booking.confirmed"}, size: 1 << 10, workspaces: 1000}

// contender is a running server, and the traffic that it is measured under.
type contender struct {
	name    string
	traffic traffic
	address string
	want    string
	// app is checked to have had every event, if forwards is set.
	app      *app
	forwards bool
	server   *testbed.Process
	caddy    *testbed.Caddy
	redis    []*testbed.Redis
	// warm says that it needs no more load before it is timed.
	warm bool

	generator *generator
}

func (c *contender) under(t traffic) *contender {
	c.traffic, c.generator = t, nil
	return c
}

// answerAlone says which answer to expect, and that the contender gives it without waiting for the app.
func (c *contender) answerAlone(want string) {
	c.want = want
	c.forwards = false
}

// overTLS restarts a Caddy with a certificate of its own, and has it sent to over HTTP/2.
func (c *contender) overTLS(b *testing.B) {
	opening := fmt.Sprintf(":%d {", c.caddy.Port)
	c.caddy.Run(strings.Replace(c.site(b), opening, "localhost"+opening+"\ntls internal", 1))
	c.server = c.caddy.Process
	c.traffic.http2 = true
	probe := newHTTP2Client(c.address)
	defer probe.close()
	testbed.Eventually(b, "it has a certificate", func() bool {
		_, err := probe.send(http.Header{}, nil)
		return err == nil
	})
}

func (c *contender) drive(b *testing.B, connections int, done func(int64) bool) int64 {
	if c.generator == nil {
		c.generator = newGenerator(b, c.traffic)
	}
	before := c.app.calls.Load()
	answered := c.generator.drive(b, c.address, connections, c.want, done)
	if calls := c.app.calls.Load() - before; c.forwards && calls != answered {
		b.Fatalf("%s: %d answers, but the app counted %d", c.name, answered, calls)
	}
	return answered
}

// setup describes a Caddy to start.
type setup struct {
	// store is "" for no directive, or embedded, redis, sentinel or cluster.
	store   string
	options string
	// proxy is the block of reverse_proxy.
	proxy string
	// forward puts connect_forward in its place.
	forward bool
	// released runs the last release in place of the checkout.
	released bool
	// trial, if set, is the one that it runs.
	trial string
}

func startCaddy(b *testing.B, name string, s setup) *contender {
	c := &contender{name: name, traffic: ordinary, app: startApp(b), caddy: testbed.NewCaddy(b), want: "200", forwards: true}
	if s.released {
		c.caddy.Binary = testbed.ReleasedBinary(b)
	}
	if s.trial != "" {
		c.caddy.Binary = trialBinary(b)
	}
	site := "reverse_proxy " + c.app.address + " " + s.proxy
	if s.forward {
		site = "connect_forward " + c.app.address
	}
	if s.store != "" {
		c.want = "200 delivered"
		site = directive("/connect/events", cmp.Or(s.trial, "bench"), c.startStore(b, s), s.options) + site
	}
	if strings.HasPrefix(s.options, "inbox") {
		c.answerAlone("200 queued")
	}
	return c.run(b, site)
}

func directive(path, name string, options ...string) string {
	const block = "connect_verify %s {\nsecret {env.CONNECT_WEBHOOK_SECRET}\nname %s\n%s\n}\n"
	return fmt.Sprintf(block, path, name, strings.Join(options, "\n"))
}

func (c *contender) run(b *testing.B, site string) *contender {
	log, err := os.Create(filepath.Join(c.caddy.Dir, "log"))
	testbed.Must(b, err)
	b.Cleanup(func() { _ = log.Close() })
	c.caddy.Log = log
	c.caddy.Run(c.caddy.Site(site))
	c.address, c.server = testbed.Loopback(c.caddy.Port), c.caddy.Process
	return c
}

func (c *contender) startStore(b *testing.B, s setup) (option string) {
	var fleet *testbed.Fleet
	switch s.store {
	case "redis":
		// Every inline gate, ours or a baseline's, gets Redis's defaults.
		var settings []string
		if strings.HasPrefix(s.options, "inbox") {
			settings = testbed.Durable
		}
		c.redis = []*testbed.Redis{testbed.StartRedis(b, settings...)}
		return "redis " + c.redis[0].URL()
	case "sentinel":
		fleet = testbed.StartSentinel(b)
	case "cluster":
		fleet = testbed.StartCluster(b)
	default:
		return ""
	}
	c.redis = fleet.Nodes
	return "redis " + fleet.Mode + " " + fleet.URL
}

func stock(b *testing.B) *contender {
	return startCaddy(b, "Stock `reverse_proxy`, no checks", setup{})
}

func respond(b *testing.B) *contender {
	c := &contender{name: "Bare `respond 200`", traffic: ordinary, app: startApp(b), caddy: testbed.NewCaddy(b), want: "200"}
	return c.run(b, "respond 200")
}

func gate(b *testing.B, store string) *contender {
	return startCaddy(b, "Gate, "+store, setup{store: store, proxy: tuned})
}

func forwarding(b *testing.B, store string) *contender {
	return startCaddy(b, "Gate before `connect_forward`, "+store, setup{store: store, forward: true})
}

// inbox has an app that takes a second over each event, so a backlog builds.
func inbox(b *testing.B, store string) *contender {
	c := startCaddy(b, "Inbox acknowledgements, "+store, setup{store: store, options: "inbox", proxy: tuned})
	c.app.delay.Store(int64(time.Second))
	return c
}

// baseline starts another gateway, and checks that it does the job before it is timed.
func baseline(b *testing.B, name string, command func(port, appAddress, redisPort string) *exec.Cmd) *contender {
	port := testbed.FreePort(b)
	c := &contender{name: name, traffic: ordinary, address: testbed.Loopback(port), want: "200 delivered", app: startApp(b), forwards: true}
	c.redis = []*testbed.Redis{testbed.StartRedis(b)}
	c.server = testbed.Serve(b, command(fmt.Sprint(port), c.app.address, fmt.Sprint(c.redis[0].Port)), c.address)
	url, body := "http://"+c.address+"/connect/events", testbed.Event("probe", "call.missed")
	testbed.Send(url, body, "Connect-Signature", testbed.Signature("forged", time.Now().Unix(), body)).Expect(b, "401 invalid_signature")
	testbed.Send(url, body, "Connect-Signature", testbed.Signature(testbed.Secret, 1, body)).Expect(b, "401 stale_timestamp")
	testbed.Send(url, body).Expect(b, "200 delivered")
	testbed.Send(url, body).Expect(b, "200 duplicate")
	return c
}

func node(b *testing.B) *contender {
	return baseline(b, "Node with ioredis", func(port, appAddress, redisPort string) *exec.Cmd {
		cmd := exec.Command(testbed.Program(b, "node"), "node/gateway.mjs", port, appAddress, redisPort)
		cmd.Env = append(os.Environ(), "CONNECT_WEBHOOK_SECRET="+testbed.Secret)
		return cmd
	})
}

func nginx(b *testing.B) *contender {
	return baseline(b, "nginx with Lua and Redis", func(port, appAddress, redisPort string) *exec.Cmd {
		conf, err := os.ReadFile("nginx/nginx.conf")
		testbed.Must(b, err)
		dir := b.TempDir()
		filled := strings.NewReplacer("@PORT@", port, "@APP@", appAddress, "@REDIS_PORT@", redisPort, "@SECRET@", testbed.Secret,
			"@LUA@", filepath.Join(testbed.Root(), "bench", "nginx")).Replace(string(conf))
		return exec.Command(testbed.Program(b, "nginx"), "-p", dir, "-e", "stderr", "-c", testbed.WriteFile(b, dir, "nginx.conf", filled))
	})
}

// bento makes this many calls to the app at once. Its default is 64.
func bento(b *testing.B, callsAtOnce int) *contender {
	binary := filepath.Join(testbed.Root(), "bin", "bento")
	return baseline(b, fmt.Sprintf("Bento with Redis, %d calls at once", callsAtOnce), func(port, appAddress, redisPort string) *exec.Cmd {
		cmd := exec.Command(testbed.Program(b, binary), "-c", "bento/gateway.yaml")
		cmd.Env = append(os.Environ(), "CONNECT_WEBHOOK_SECRET="+testbed.Secret,
			"PORT="+port, "APP="+appAddress, "REDIS_PORT="+redisPort, fmt.Sprint("CALLS_AT_ONCE=", callsAtOnce))
		return cmd
	})
}
