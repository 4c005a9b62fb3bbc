package browser

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"caddy-connect-verify/internal/admin"
	"caddy-connect-verify/internal/testbed"
)

// shownAfter gives the milliseconds from the start of the load to the first frame with the selector.
const shownAfter = `async selector => {
	while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
	return performance.now();
}`

// BenchmarkConsole loads each view afresh, with 100,000 events waiting.
func BenchmarkConsole(b *testing.B) {
	s := startSite(b, inbox)
	s.caddy.Call("POST", "/connect/pause", "{}")
	_, bodies := bookings(100_000)
	for _, body := range bodies {
		testbed.Do(http.DefaultClient, testbed.Request(s.caddy.URL("/events"), body)).Expect(b, "200 queued")
	}
	s.send("{}", "Connect-Signature", "").Expect(b, "401 missing_signature")
	newest := testbed.Get[admin.Page](s.caddy, "/connect/deliveries").Deliveries[0]

	p := open(b, s.console)
	fmt.Print("\n| Console, from a fresh load | Shown after |\n|---|--:|\n")
	for _, view := range []struct{ name, hash, selector string }{
		{"Overview", "", "#list tbody tr"},
		{"Filtered log", "state=waiting&type=booking.confirmed", "#list tbody tr"},
		{"One delivery", "at=shop&key=" + newest.Key, "#detail pre"},
		{"Refusals", "view=refusals", "#list tbody tr"},
	} {
		took := make([]float64, 11)
		for i := range took {
			p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.console+"#"+view.hash))
			took[i] = eval[float64](p, shownAfter, view.selector)
		}
		slices.Sort(took)
		fmt.Printf("| %s | %.0f ms |\n", view.name, took[len(took)/2])
	}
}
