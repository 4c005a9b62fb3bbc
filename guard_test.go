package connectverify

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEverySpellingOfAPathIsGuardedAndNoOtherPath(t *testing.T) {
	for guarded, c := range map[string]struct{ spellings, others string }{
		"/connect/events": {
			`/connect/events /connect/events/ /connect/events// //connect///events /CONNECT/Events /connect/events.json /connect/events.json/
			/connect/events.v2.json /connect/events. /connect/events/.json /connect/events;x /connect;a=b/events /connect/events.json;x /connect/events;x/y
			/index.php/connect/events /index.php/connect/events.json /shop/index.php/connect/events /connect/index.php/events /app_dev.php//connect/events/
			/x/../connect/events /connect/./events /x/..;/connect/events /connect\events /connect/%65vents /connect%2fevents /connect/events%20
			/connect/events%00 /connect/events?x /connect/events#x /connect/events.php/x /index.phpconnect/events
			//x/connect/events /\x/connect/events /connect/events.a%2Fb /connect;a%2Fb/events /connect/%2565vents`,
			`/ /connect /connect/event /connect/events2 /connect/events-old /connect/events/list /api/connect/events /index.php /index.php/other /connect.events /a.css`,
		},
		"/hooks/*":              {`/hooks /hooks/ /hooks/a/b /HOOKS/a /index.php/hooks/a /hooks;x/a /hooks.json /hooks/../x /hooks/..`, `/ /hooks2 /a/hooks/b`},
		"/hooks*":               {`/hooks /hooks2 /hooks/a`, `/hook`},
		"/hook.php":             {`/hook.php /hook.php/ /hook.php/anything /HOOK.PHP;x`, `/ /other.php /index.php`},
		"/index.php/hook":       {`/index.php/hook /hook /hook.json`, `/ /index.php /index.php/other`},
		"/Webhooks/Connect.v1/": {`/webhooks/connect.v1 /webhooks/connect.v1.json`, `/webhooks/connect /webhooks/connect.v2`},
		"/":                     {`/ // /index.php /;x`, `/a /index.php/a`},
	} {
		g := newGuard(guarded)
		for spelling := range strings.FieldsSeq(c.spellings) {
			if !g.matches(spelling) {
				t.Errorf("%s is not guarded as %s", guarded, spelling)
			}
		}
		for other := range strings.FieldsSeq(c.others) {
			if g.matches(other) {
				t.Errorf("guarding %s also guards %s", guarded, other)
			}
		}
	}
}

func TestSpellingsCombine(t *testing.T) {
	random, g := rand.New(rand.NewPCG(5, 6)), newGuard("/connect/events")
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 2000 {
		spelling := pick("", "/index.php", "/App.PHP", "/x/..", "/.") + pick("/", "//", `\`) + pick("connect", "CONNECT", "connect;v=1", "%63onnect") +
			pick("/", "//", "/./", "%2F") + pick("events", "Events") + pick("", ".json", ".XML") + pick("", ";x", ";jsessionid=1.2") + pick("", "/", "//")
		if !g.matches(spelling) {
			t.Fatalf("%s is not guarded", spelling)
		}
	}
}

// FuzzGuard checks that the guard covers at least what Caddy's matcher would.
func FuzzGuard(f *testing.F) {
	f.Add("/a/b", "/A//b/../b")
	f.Add("/a.php", "/%zz;/../a.php")
	f.Fuzz(func(t *testing.T, guarded, requested string) {
		if !strings.HasPrefix(guarded, "/") || strings.ContainsAny(guarded, "{}?#;") || !utf8.ValidString(guarded) {
			return
		}
		g := newGuard(guarded)
		if !g.matches(guarded) || !g.matches((&url.URL{Path: requested}).EscapedPath()) && path.Clean(strings.ToLower(requested)) == guarded {
			t.Fatalf("%q is not guarded as %q", guarded, requested)
		}
	})
}
