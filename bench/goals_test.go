package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"caddy-connect-verify/internal/store"
)

// goal is a row of the table of goals. bound is what it measures in a trial that takes out the cost that without names.
type goal struct {
	work, of       string
	want, measured float64
	without        string
	bound          float64
}

// BenchmarkGoals measures each goal in one run, beside the last release and other gateways, on stores whose logs are full.
// Each part can run alone, and ends its servers before the next starts.
func BenchmarkGoals(b *testing.B) {
	var goals []goal
	b.Run("Inline", func(b *testing.B) { goals = append(goals, inlineGoals(b)...) })
	for _, store := range stores {
		b.Run("Inbox/"+store, func(b *testing.B) { goals = append(goals, inboxGoals(b, store)...) })
	}
	heading("Work", "As a share of", "Goal", "Measured", "In a trial with no", "It measures")
	for _, g := range goals {
		row(g.work, g.of, fmt.Sprint(g.want), share(g.measured), g.without, share(g.bound))
	}
}

// fullLog is how many finished events make each further one push an old one out of the log.
func fullLog() int64 { return scaled(store.LogLimit + 1000) }

// byContender finds each contender's result.
func byContender(contenders []*contender, results []result) func(*contender) result {
	return func(c *contender) result { return results[slices.Index(contenders, c)] }
}

func inlineGoals(b *testing.B) []goal {
	proxy, lua, bentoAsItComes := stock(b), nginx(b), bento(b, 64)
	embedded, redis, forward := gate(b, "embedded"), gate(b, "redis"), forwarding(b, "redis")
	before := startCaddy(b, "The same, last release", setup{store: "redis", forward: true, released: true})
	unlogged := startCaddy(b, "The same, in a trial with no log", setup{store: "redis", forward: true, trial: noLog})
	storeless := startCaddy(b, "Gate, in a trial with no store", setup{store: "embedded", proxy: tuned, trial: noStore})
	for _, c := range []*contender{embedded, redis, forward, before, unlogged} {
		c.drive(b, connections, counting(fullLog()))
		c.warm = true
	}
	contenders := []*contender{proxy, embedded, redis, storeless, forward, before, unlogged, lua, bentoAsItComes, bento(b, 2)}
	of := byContender(contenders, compare(b, "Verified, deduplicated and forwarded, with a full log", connections, contenders...))
	ratio := func(c, to *contender) float64 { return of(c).ratio(of(to)) }
	redisCPU := func(c *contender) float64 { return medianRatio(of(c).redisCPU, of(before).redisCPU) }
	return []goal{
		{"The gate on Redis, before `connect_forward`", "nginx with Lua", 0.9, ratio(forward, lua), "log", ratio(unlogged, lua)},
		{"The same", "Bento, as it comes", 2, ratio(forward, bentoAsItComes), "log", ratio(unlogged, bentoAsItComes)},
		{"The gate before `reverse_proxy`, embedded", "The stock proxy", 0.85, ratio(embedded, proxy), "store", ratio(storeless, proxy)},
		{"The same on Redis", "The stock proxy", 0.85, ratio(redis, proxy), "store", ratio(storeless, proxy)},
		{"Redis's CPU for an inline event", "The last release's", 0.5, redisCPU(forward), "log", redisCPU(unlogged)},
	}
}

func inboxGoals(b *testing.B, store string) []goal {
	start := func(name string, s setup) *contender {
		s.store, s.options, s.proxy = store, "inbox", tuned
		return startCaddy(b, name, s)
	}
	present, before := start("Inbox, "+store, setup{}), start("The same, last release", setup{released: true})
	for _, c := range []*contender{present, before} {
		c.deliver(b, fullLog())
		c.warm = true
	}
	passing := startCaddy(b, "Passed on at once, in a trial with no store", setup{store: "embedded", proxy: tuned, trial: noStore})
	passing.deliver(b, scaled(20_000))
	contenders := []*contender{present, before, passing}
	results := inTurns(contenders, func(c *contender) float64 { return c.deliver(b, scaled(20_000)) })
	heading("Stored and delivered, over 20,000 events, with a full log", "Events/s", "Range")
	for _, r := range results {
		row(r.name, median(r.rates), r.spread())
	}
	delivered := byContender(contenders, results)

	present.app.delay.Store(int64(time.Second))
	before.app.delay.Store(int64(time.Second))
	bare, bound := respond(b), start("The same, in a trial that writes only the id and the payload", setup{trial: bareWrite})
	storeless := startCaddy(b, "The same, in a trial with no store", setup{store: "embedded", options: "inbox", trial: noStore})
	contenders = []*contender{bare, present, before, bound, storeless}
	acknowledged := byContender(contenders, compare(b, "Acknowledged, with a full log", connections, contenders...))
	return []goal{{
		"Durable acknowledgements, " + store, "`respond 200`", 0.47, acknowledged(present).ratio(acknowledged(bare)),
		"record, indexes or order", acknowledged(bound).ratio(acknowledged(bare)),
	}, {
		"Stored and delivered, " + store, "The last release's", 1.3, delivered(present).ratio(delivered(before)),
		"store", delivered(passing).ratio(delivered(before)),
	}}
}
