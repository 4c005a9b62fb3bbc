package connectverify

import (
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/filestorage"
	_ "github.com/caddyserver/caddy/v2/modules/logging"

	"caddy-connect-verify/internal/keyring"
	"caddy-connect-verify/internal/monitor"
	"caddy-connect-verify/internal/testbed"
)

// inProcess is a Caddy in the test's own process, whose memory the test can therefore look at.
type inProcess struct {
	testing.TB
	dir, address string
}

func runInProcess(t testing.TB) inProcess {
	c := inProcess{t, t.TempDir(), testbed.Loopback(testbed.FreePort(t))}
	t.Cleanup(func() { testbed.Must(t, caddy.Stop()) })
	return c
}

func (c inProcess) load(directives string) error {
	const text = `{
		admin off
		persist_config off
		storage file_system %s
		log {
			output discard
		}
	}
	http://%s {
		bind 127.0.0.1
		%s
		respond 200
	}`
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(fmt.Appendf(nil, text, c.dir, c.address, directives), nil)
	testbed.Must(c, err)
	return caddy.Load(config, true)
}

func (c inProcess) directive(name string, options ...string) string {
	return fmt.Sprintf("connect_verify /%s {\nname %[1]s\ndata_dir %s\n%s\n}\n", name, c.dir, strings.Join(options, "\n"))
}

// endpointsWithSeries counts the series of each endpoint.
func (c inProcess) endpointsWithSeries() map[string]int {
	families, err := new(caddy.ActiveContext()).GetMetricsRegistry().Gather()
	testbed.Must(c, err)
	series := make(map[string]int)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "endpoint" {
					series[label.GetValue()]++
				}
			}
		}
	}
	return series
}

// ourGoroutines returns the stacks that have code of ours, other than a test's.
func ourGoroutines() []string {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // a Builder takes everything
	return slices.DeleteFunc(strings.Split(dump.String(), "\n\n"), func(stack string) bool {
		return !strings.Contains(stack, "caddy-connect-verify") && !strings.Contains(stack, "pebble") || strings.Contains(stack, "testing.")
	})
}

func TestReloadsLeaveNoGoroutinesSeriesOrSecretsBehind(t *testing.T) {
	c, receiver := runInProcess(t), testbed.StartApp(t)
	stores := []string{"redis " + testbed.StartRedis(t).URL(), ""}
	before := len(ourGoroutines())
	var keys []weak.Pointer[keyring.Keys]
	var monitors []weak.Pointer[monitor.Endpoint]
	for i := range 200 {
		name, secret := fmt.Sprint("passing", i/4), fmt.Sprint("the secret of reload ", i)
		file := testbed.WriteFile(t, c.dir, "secret", secret)
		directives := c.directive("staying", "secret {file."+file+"}", "inbox") +
			c.directive(name, "secret {file."+file+"}", "expect_every 1h", "notify http://"+receiver.Address, stores[i/4%2])
		if i%10 == 5 {
			// The name is held by then, and the config never starts.
			failed := fmt.Sprint("failed", i)
			held, release := ledgers.Hold(failed)
			monitors = append(monitors, weak.Make(held.(*companion).Monitor))
			if c.load(directives+c.directive(failed, "secret good")+c.directive(failed, "secret other")) == nil {
				t.Fatal("a config with two options for one name was loaded")
			}
			release()
			continue
		}
		testbed.Must(t, c.load(directives))
		app, _ := caddy.ActiveContext().AppIfConfigured(appID)
		for _, e := range app.(*App).endpoints {
			keys = append(keys, weak.Make(e.keyring.Keys()))
			monitors = append(monitors, weak.Make(e.monitor))
		}
		if i%20 == 0 {
			body := testbed.Event(fmt.Sprint(i), "call.missed")
			testbed.Eventually(t, "the new listener has taken over", func() bool {
				signature := testbed.Signature(secret, time.Now().Unix(), body)
				return testbed.Send("http://"+c.address+"/"+name, body, "Connect-Signature", signature).Status == 200
			})
		}
	}
	if got := fmt.Sprint(c.endpointsWithSeries()); got != "map[passing49:12 staying:12]" {
		t.Errorf("the series are %s", got)
	}

	testbed.Must(t, c.load(""))
	var left string
	defer func() {
		if t.Failed() {
			t.Log(left, "\n", strings.Join(ourGoroutines(), "\n\n"))
		}
	}()
	testbed.Eventually(t, "all is freed", func() bool {
		runtime.GC()
		keys = slices.DeleteFunc(keys, func(p weak.Pointer[keyring.Keys]) bool { return p.Value() == nil })
		monitors = slices.DeleteFunc(monitors, func(p weak.Pointer[monitor.Endpoint]) bool { return p.Value() == nil })
		left = fmt.Sprintf("%d sets of keys, %d monitors and %d goroutines", len(keys), len(monitors), max(len(ourGoroutines())-before, 0))
		return left == "0 sets of keys, 0 monitors and 0 goroutines"
	})
}
