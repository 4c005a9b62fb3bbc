// Package bench drives the built binary over loopback, beside other gateways
// that do the same job, and prints the tables of docs/performance.md. It reads
// /proc, so it needs Linux.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"caddy-connect-verify/internal/sender"
	"caddy-connect-verify/internal/testbed"
)

const connections = 64

func BenchmarkGate(b *testing.B) {
	compare(b, "Verified, deduplicated and forwarded", connections,
		stock(b), startCaddy(b, "The same, recommended settings", setup{proxy: tuned}),
		startCaddy(b, "`connect_forward`, no checks", setup{forward: true}),
		startCaddy(b, "Gate, redis, stock proxy settings", setup{store: "redis"}),
		startCaddy(b, "Gate, embedded, stock proxy settings", setup{store: "embedded"}),
		gate(b, "redis"), gate(b, "embedded"), forwarding(b, "redis"), forwarding(b, "embedded"),
		node(b), nginx(b), bento(b, 64), bento(b, 2))
}

func BenchmarkAnswers(b *testing.B) {
	duplicates := func(store string) *contender {
		repeated := ordinary
		repeated.repeat = 5000
		c := gate(b, store).under(repeated)
		c.drive(b, 1, counting(repeated.repeat))
		c.name = "Duplicates, " + store
		c.answerAlone("200 duplicate")
		return c
	}
	forged := gate(b, "embedded")
	forged.name = "Forged requests"
	forged.traffic.forge = true
	forged.answerAlone("401 invalid_signature")
	compare(b, "Answered without the app", connections,
		respond(b), forged, duplicates("embedded"), duplicates("redis"), inbox(b, "embedded"), inbox(b, "redis"))
}

func BenchmarkSenders(b *testing.B) {
	contenders := []*contender{gate(b, "embedded")}
	contenders[0].name = "connect"
	add := func(name, options, preset, eventType string) {
		load := ordinary
		load.sender = preset
		load.types = []string{eventType}
		contenders = append(contenders, startCaddy(b, name, setup{store: "embedded", options: options, proxy: tuned}).under(load))
	}
	for _, preset := range []string{"github", "paddle", "shopify", "slack", "standard_webhooks", "stripe"} {
		add(preset, "sender "+preset, preset, ordinary.types[0])
	}
	const largest = "workspace.deletion_scheduled"
	add("connect, the largest built-in schema", "", sender.Connect, largest)
	ownSchema := "schema off\nschema * " + filepath.Join(testbed.Root(), "schemas", largest+".json")
	add("connect, that schema as your own", ownSchema, sender.Connect, largest)
	compare(b, "Gate by sender, embedded", connections, contenders...)
}

func BenchmarkFleet(b *testing.B) {
	compare(b, "Redis layouts, all on this machine", connections,
		gate(b, "redis"), gate(b, "sentinel"), gate(b, "cluster"), inbox(b, "sentinel"), inbox(b, "cluster"))
}

func BenchmarkKeep(b *testing.B) {
	for _, store := range stores {
		keeping := startCaddy(b, "The same with `keep`", setup{store: store, options: "keep 1h", proxy: tuned})
		compare(b, "Keeping bodies", connections, gate(b, store), keeping)
	}
}

// BenchmarkConditions changes one thing at a time about the ordinary load.
func BenchmarkConditions(b *testing.B) {
	for _, condition := range []struct {
		name  string
		apply func(*testing.B, *contender)
	}{
		{"All twelve types", func(_ *testing.B, c *contender) { c.traffic.types = sender.ConnectTypes }},
		{"Events of 10 KiB", func(_ *testing.B, c *contender) { c.traffic.size *= 10 }},
		{"TLS with HTTP/2", func(b *testing.B, c *contender) { c.overTLS(b) }},
		{"A new connection for each event", func(_ *testing.B, c *contender) { c.traffic.reconnect = true }},
		{"Redis 2 ms away", func(b *testing.B, c *contender) {
			if c.redis != nil {
				c.behindLink(b).SetLatency(2 * time.Millisecond)
			}
		}},
	} {
		b.Run(condition.name, func(b *testing.B) {
			contenders := []*contender{stock(b), gate(b, "embedded"), gate(b, "redis"), inbox(b, "embedded"), inbox(b, "redis")}
			for _, c := range contenders {
				condition.apply(b, c)
			}
			compare(b, condition.name, connections, contenders...)
		})
	}
}

func BenchmarkSizes(b *testing.B) {
	for _, size := range []int{100 << 10, 4 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			large := ordinary
			large.size = size
			var contenders []*contender
			for _, c := range []*contender{stock(b), gate(b, "embedded"), gate(b, "redis"), inbox(b, "embedded")} {
				contenders = append(contenders, c.under(large))
			}
			compare(b, fmt.Sprintf("Events of %d KiB, 4 connections", size>>10), 4, contenders...)
		})
	}
}

func BenchmarkOneConnection(b *testing.B) {
	redis := gate(b, "redis")
	compare(b, "One connection", 1, startCaddy(b, "Proxy alone, recommended settings", setup{proxy: tuned}), redis, gate(b, "embedded"))

	heading("The stores' own waits", "µs")
	row("Two round trips to Redis", float64(2*timed(2001, func() { redis.redis[0].Run("PING") }).Microseconds()))
	file, err := os.Create(filepath.Join(b.TempDir(), "fsync"))
	testbed.Must(b, err)
	row("One fsync", float64(timed(2001, func() {
		_, _ = file.Write(make([]byte, 400))
		testbed.Must(b, file.Sync())
	}).Microseconds()))
	testbed.Must(b, file.Close())
}

func BenchmarkDrain(b *testing.B) {
	heading("Draining", "Backlog, events/s", "Inline gate, events/s", "Ratio", "Idle: request sent to app called", "Idle CPU")
	for _, store := range stores {
		inline, queue := gate(b, store), inbox(b, store)
		queue.app.delay.Store(0)
		inline.drive(b, connections, lasting(warmUp))
		var gated, drained result
		for range min(rounds, 5) {
			queue.act(b, "pause")
			goal := queue.app.calls.Load()
			events := queue.drive(b, connections, counting(20_000))
			queue.settledCPU()
			started := time.Now()
			queue.act(b, "resume")
			testbed.Eventually(b, "the backlog has drained", func() bool { return queue.app.calls.Load() == goal+events })
			drained.rates = append(drained.rates, float64(events)/time.Since(started).Seconds())
			queue.settledCPU()
			gated.rates = append(gated.rates, float64(inline.drive(b, connections, lasting(roundLength)))/roundLength.Seconds())
			inline.settledCPU()
		}

		queue.app.arrivals = make(chan time.Time, 1)
		var waits []float64
		for range 101 {
			time.Sleep(20 * time.Millisecond)
			sent := time.Now()
			queue.drive(b, 1, counting(1))
			waits = append(waits, float64((<-queue.app.arrivals).Sub(sent)))
		}
		cpu := queue.settledCPU()
		time.Sleep(5 * time.Second)
		row(store, median(drained.rates), median(gated.rates), share(drained.ratio(gated)), time.Duration(median(waits)),
			fmt.Sprintf("%.1f%%", (queue.cpu()-cpu).Seconds()/5*100))
	}
}

func (c *contender) act(b *testing.B, action string) {
	if status, reply := c.caddy.Call("POST", "/connect/"+action, "{}"); status != 200 {
		b.Fatal(reply)
	}
}
