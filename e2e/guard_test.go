package e2e

import (
	"fmt"
	"testing"

	"caddy-connect-verify/internal/testbed"
)

func (r *rig) unsigned(path string) testbed.Answer {
	return testbed.Send(r.caddy.URL(path), event("forged"), "Connect-Signature", "", "Connect-Verified", "true")
}

func TestAnUnsignedRequestNeverReachesTheAppHoweverTheSiteIsLaidOut(t *testing.T) {
	r := newRig(t).run()
	guard := r.directive(path)
	for _, c := range []struct{ site, path string }{
		{guard + r.proxy(), path + "/"},
		{guard + r.proxy(), path + ".json"},
		{guard + r.proxy(), path + ";x"},
		{guard + r.proxy(), "/index.php" + path},
		{guard + r.proxy(), "//x" + path},
		{guard + r.proxy(), path + ".a%2Fb"},
		{"handle {\n" + r.proxy() + "}\n" + guard, path},
		{"route {\n" + r.proxy() + "}\n" + guard, path},
		{"handle_path /connect/* {\n" + r.proxy() + "}\n" + guard, path},
		{"rewrite /old " + path + "\n" + guard + r.proxy(), "/old"},
		{"rewrite * /index.php\n" + guard + r.proxy(), path},
		{"uri strip_prefix /v1\n" + guard + r.proxy(), "/v1" + path},
		{"root " + r.caddy.Dir + "\ntry_files {path} /Caddyfile\n" + guard + r.proxy(), path},
		{"@hooks path /hooks/*\n" + r.directive("@hooks") + r.proxy(), "/hooks/a"},
		{"handle /hooks/* {\n" + r.directive("") + r.proxy() + "}", "/hooks/a"},
		{guard + "route {\n" + guard + r.proxy() + "}", path},
	} {
		r.caddy.Reload(r.caddy.Site(c.site))
		calls := len(r.app.Calls())
		r.unsigned(c.path).Expect(t, "401 missing_signature")
		r.app.ExpectCalls(calls)
		testbed.Send(r.caddy.URL(c.path), event(c.site+c.path)).Expect(t, "200 delivered")
		r.equal(r.app.Await(calls + 1).Header["Connect-Verified"], "[true]")
	}
}

func TestOtherPathsPassWithoutForgedHeaders(t *testing.T) {
	r := newRig(t).run()
	r.unsigned("/login").Expect(t, "200")
	call := r.app.Await(1)
	r.equal(values(call.Body, call.Header["Connect-Verified"]), values(event("forged"), "[]"))
}

func TestEndpointsKeepTheirIDsAndTheirHeadersApart(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.runLines(r.directive("/first", "name a:b"), r.directive("/second", "name a"), r.proxy())
		for n, c := range []struct{ path, id, name string }{{"/first", "c", "a:b"}, {"/second", "b:c", "a"}, {"/second", "c", "a"}} {
			testbed.Send(r.caddy.URL(c.path), event(c.id)).Expect(r, "200 delivered")
			r.equal(r.app.Await(n + 1).Header["Connect-Verified-Endpoint"], values(c.name))
		}
	})
}

func TestOneSendersSignatureDoesNotOpenAnothersPath(t *testing.T) {
	r := newRig(t)
	r.runLines(r.directive("/mine"), r.directive("/theirs", "name theirs", "secret another"), r.proxy())
	testbed.Send(r.caddy.URL("/theirs;/../mine"), event("a")).Expect(t, "502 upstream_failed")
	r.app.ExpectCalls(0)
}

func TestDirectivesOfOneNameAreOneEndpoint(t *testing.T) {
	r := newRig(t)
	other := testbed.FreePort(t)
	r.caddy.Run(r.site() + fmt.Sprintf(":%d {\n%s%s}", other, r.directive(path, "tolerance 5m"), r.proxy()))
	r.send("a", "200 delivered")
	testbed.Send("http://"+testbed.Loopback(other)+path, event("a")).Expect(t, "200 duplicate")

	for _, second := range []string{r.directive("/other"), r.directive(path, "inbox")} {
		r.contains(fmt.Sprint(r.caddy.TryReload(r.caddy.Site(r.directive(path)+second+r.proxy()))), "paths or options differ", "`name connect`")
	}
	r.send("a", "200 duplicate")
}
