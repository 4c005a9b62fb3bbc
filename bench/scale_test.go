package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"caddy-connect-verify/internal/admin"
	"caddy-connect-verify/internal/testbed"
)

const million = 1_000_000

// BenchmarkMillion fills a store through the binary, then times the gate and the operator's tools on it.
func BenchmarkMillion(b *testing.B) {
	for _, store := range []string{"embedded", "redis"} {
		b.Run(store, func(b *testing.B) {
			full, empty := gate(b, store), gate(b, store)
			full.name, empty.name = "A million ids", "An empty store"
			ids := full.drive(b, connections, counting(million))
			if full.redis != nil {
				used, _ := strconv.ParseFloat(full.redis[0].InfoMap(context.Background()).Item("Memory", "used_memory"), 64)
				fmt.Printf("\nRedis uses %.0f bytes an id, the full delivery log included.\n", used/float64(ids))
			}
			compare(b, "Gate, "+store, connections, empty, full)

			empty.toInbox(b)
			full.toInbox(b)
			empty.drive(b, 1, counting(100))
			full.drive(b, connections, counting(100_000))
			full.settledCPU()
			heading("Operations, "+store, "100 waiting", "A million ids, 100,000 waiting")
			timeOperations(b, empty, full)
		})
	}
}

func (c *contender) site(b *testing.B) string {
	caddyfile, err := os.ReadFile(c.caddy.Dir + "/Caddyfile")
	testbed.Must(b, err)
	_, site, _ := strings.Cut(string(caddyfile), "\n}\n")
	return site
}

func (c *contender) toInbox(b *testing.B) {
	c.caddy.Reload(strings.Replace(c.site(b), "name bench", "name bench\ninbox {\ndurability none\n}", 1))
	c.act(b, "pause")
	c.want, c.forwards = "200 queued", false
}

func timeOperations(b *testing.B, contenders ...*contender) {
	measure := func(name string, runs int, do func(c *contender, newest string)) {
		cells := []any{name}
		for _, c := range contenders {
			newest := testbed.Get[admin.Page](c.caddy, "/connect/deliveries?limit=1").Deliveries[0].ID
			cells = append(cells, timed(runs, func() { do(c, newest) }))
		}
		row(cells...)
	}
	deep := fmt.Sprintf("%016x%032x", time.Now().Add(-10*time.Second).UnixMicro(), 0)
	for _, route := range []string{
		"status", "refusals", "deliveries", "deliveries?cursor=DEEP", "deliveries?state=delivered", "deliveries?state=dead", "deliveries?type=call.missed",
		"deliveries?state=waiting&type=booking.confirmed", "deliveries?id=ID", "deliveries?workspace=wks_7Hn2Kd9Q&type=call.missed", "deliveries?limit=500", "delivery?id=ID",
	} {
		measure("`GET "+route+"`", 11, func(c *contender, id string) {
			testbed.Get[json.RawMessage](c.caddy, "/connect/"+strings.NewReplacer("ID", id, "DEEP", deep).Replace(route))
		})
	}
	measure("`GET /metrics`", 11, func(c *contender, _ string) { c.caddy.Metric("") })
	for _, command := range []string{"version", "connect status", "connect list", "connect show ID", "connect replay ID", "connect pause", "connect forget --all --since 1s", "connect send URL call.missed"} {
		measure("`caddy "+command+"`", 5, func(c *contender, id string) {
			if output, err := c.caddy.CLI(strings.Fields(strings.NewReplacer("ID", id, "URL", c.caddy.URL("/connect/events")).Replace(command))...); err != nil {
				b.Fatal(output)
			}
		})
	}
	measure("Reload", 5, func(c *contender, _ string) { c.caddy.Reload(c.site(b)) })
	measure("Start after a kill", 3, func(c *contender, _ string) { c.caddy.Restart() })
	for _, command := range []string{"connect replay --all", "connect drop --all --state waiting --yes"} {
		measure("`caddy "+command+"`", 1, func(c *contender, _ string) {
			if output, err := c.caddy.CLI(strings.Fields(command)...); err != nil {
				b.Fatal(output)
			}
		})
	}
}

func BenchmarkBacklog(b *testing.B) {
	c := inbox(b, "embedded")
	started := time.Now()
	events := c.drive(b, connections, counting(million))
	read := func(route string) time.Duration {
		return timed(11, func() { testbed.Get[json.RawMessage](c.caddy, "/connect/"+route) })
	}
	report := func(phase string) {
		rate := float64(events) / time.Since(started).Seconds()
		c.act(b, "pause")
		row(phase, rate, memoryMiB(c.server, "VmHWM"), read("status"), read("deliveries?state=waiting&type=booking.confirmed"))
	}
	heading("A million events waiting, embedded", "Events/s", "Peak MiB", "Status", "A page")
	report("Acknowledging them")

	// What is delivered leaves deletions behind, which reads must pass over.
	c.app.delay.Store(0)
	c.act(b, "resume")
	for started = time.Now(); c.app.calls.Load() < million/4 && time.Since(started) < 10*time.Minute; {
		time.Sleep(100 * time.Millisecond)
	}
	events = c.app.calls.Load()
	report("Draining a quarter")
}

// BenchmarkFlood sends real events while 1,000 connections send forged 4 MiB bodies, or stall in them.
func BenchmarkFlood(b *testing.B) {
	const size = 4 << 20
	heading("1,000 hostile connections", "Real 1 KiB events/s", "Real 100 KiB events/s", "Peak MiB")
	request := fmt.Appendf(nil, "POST /connect/events HTTP/1.1\r\nHost: localhost\r\nConnect-Signature: %s\r\nContent-Length: %d\r\n\r\n%s",
		testbed.Signature("forged", time.Now().Unix(), ""), size, make([]byte, size))
	for name, sent := range map[string]int{"Forged 4 MiB bodies": len(request), "Stalled near the end": len(request) - 1, "Stalled at 60 KiB": 60 << 10} {
		c := gate(b, "embedded")
		ctx, stop := context.WithTimeout(b.Context(), time.Minute)
		var flood sync.WaitGroup
		for range 1000 {
			flood.Go(func() {
				for ctx.Err() == nil {
					pester(ctx, c.address, request[:sent])
				}
			})
		}
		time.Sleep(3 * time.Second)
		cells := []any{name}
		for i, size := range []int{1 << 10, 100 << 10} {
			c.generator = newGenerator(b, traffic{sender: ordinary.sender, eventType: ordinary.eventType, size: size})
			c.generator.sent.Store(int64(i) * million)
			started := time.Now()
			cells = append(cells, float64(c.drive(b, 4, lasting(5*time.Second)))/time.Since(started).Seconds())
		}
		stop()
		flood.Wait()
		row(append(cells, memoryMiB(c.server, "VmHWM"))...)
		c.caddy.Kill()
	}
}

// pester sends a request, and waits for whatever comes of it.
func pester(ctx context.Context, address string, request []byte) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	_, _ = conn.Write(request)
	_, _ = conn.Read(make([]byte, 1))
}
