// Package e2e tests the built binary, as a sender, an app and an operator see it.
package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"caddy-connect-verify/internal/admin"
	"caddy-connect-verify/internal/testbed"
)

const path = "/connect/events"

// rig is a sidecar in front of an app.
type rig struct {
	*testing.T
	caddy *testbed.Caddy
	app   *testbed.App
	// redis is nil on the embedded store.
	redis *testbed.Redis
}

// newRig prepares a sidecar on the embedded store, and lets the test run beside others.
func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{T: t, caddy: testbed.NewCaddy(t), app: testbed.StartApp(t)}
}

func newRedisRig(t *testing.T) *rig {
	r := newRig(t)
	r.redis = testbed.StartRedis(t, testbed.Durable...)
	return r
}

func onEachStore(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(newRig(t)) })
	t.Run("redis", func(t *testing.T) { test(newRedisRig(t)) })
}

// twin is a second instance, with the same app and Redis.
func (r *rig) twin() *rig {
	twin := *r
	twin.caddy = testbed.NewCaddy(r)
	return &twin
}

// directive guards a path with the rig's secret and store, and these options.
func (r *rig) directive(path string, options ...string) string {
	lines := strings.Join(options, "\n")
	if !strings.Contains(lines, "secret ") {
		lines += "\nsecret {env.CONNECT_WEBHOOK_SECRET}"
	}
	if r.redis != nil && !strings.Contains(lines, "redis ") {
		lines += "\nredis " + r.redis.URL()
	}
	if r.redis != nil && !strings.Contains(lines, "name ") {
		lines += "\nname connect"
	}
	return fmt.Sprintf("connect_verify %s {\n%s\n}\n", path, lines)
}

func (r *rig) proxy() string { return "reverse_proxy " + r.app.Address + "\n" }

// site is the usual site: the directive with these options, and the proxy.
func (r *rig) site(options ...string) string {
	return r.caddy.Site(r.directive(path, options...) + r.proxy())
}

func (r *rig) run(options ...string) *rig {
	r.Helper()
	r.caddy.Run(r.site(options...))
	return r
}

// runLines runs a site with these lines.
func (r *rig) runLines(lines ...string) {
	r.Helper()
	r.caddy.Run(r.caddy.Site(strings.Join(lines, "\n")))
}

func inbox(options ...string) string { return "inbox {\n" + strings.Join(options, "\n") + "\n}" }

func event(id string) string { return testbed.Event(id, "booking.confirmed") }

func (r *rig) post(body string, headers ...string) testbed.Answer {
	return testbed.Send(r.caddy.URL(path), body, headers...)
}

// send sends an event, and expects an answer such as "200 delivered".
func (r *rig) send(id, want string, texts ...string) testbed.Answer {
	r.Helper()
	return r.post(event(id)).Expect(r, want, texts...)
}

// sendUntil retries an event while it gets a 5xx, as Connect does.
func (r *rig) sendUntil(id, want string) {
	r.Helper()
	var answer testbed.Answer
	r.eventually(id+" gets past its 5xx", func() bool {
		answer = r.post(event(id))
		return answer.Status/100 != 5
	})
	answer.Expect(r, want)
}

// sendLater sends an event without waiting for its answer.
func (r *rig) sendLater(id string) <-chan testbed.Answer {
	answer := make(chan testbed.Answer, 1)
	go func() { answer <- r.post(event(id)) }()
	return answer
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	testbed.Eventually(r, what, done)
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("got  %v\nwant %v", got, want)
	}
}

func (r *rig) contains(text string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.Fatalf("%q is not in:\n%s", want, text)
		}
	}
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	r.eventually("the log has "+text, func() bool { return strings.Contains(r.caddy.Output(), text) })
}

func (r *rig) deliveries(query string) []admin.Delivery {
	r.Helper()
	return testbed.Get[admin.Page](r.caddy, "/connect/deliveries?"+query).Deliveries
}

// awaitState waits until the event is in a state, and returns it.
func (r *rig) awaitState(id, state string) (found admin.Delivery) {
	r.Helper()
	r.eventually(id+" is "+state, func() bool {
		found = append(r.deliveries("id="+url.QueryEscape(id)), admin.Delivery{})[0]
		return found.State == state
	})
	return found
}

func (r *rig) status() []admin.EndpointStatus {
	r.Helper()
	return testbed.Get[admin.Status](r.caddy, "/connect/status").Endpoints
}

// cli runs a `caddy connect` command that must succeed.
func (r *rig) cli(args ...string) string {
	r.Helper()
	output, err := r.caddy.CLI(append([]string{"connect"}, args...)...)
	if err != nil {
		r.Fatalf("%v: %v\n%s", args, err, output)
	}
	return output
}

// cliFails runs one that must fail.
func (r *rig) cliFails(args ...string) string {
	r.Helper()
	output, err := r.caddy.CLI(append([]string{"connect"}, args...)...)
	if err == nil {
		r.Fatalf("%v succeeded:\n%s", args, output)
	}
	return output
}

func values(values ...any) []any { return values }
