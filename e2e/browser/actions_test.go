package browser

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"caddy-connect-verify/internal/admin"
	"caddy-connect-verify/internal/testbed"
)

func TestFindAndReplayDeadLetters(t *testing.T) {
	t.Parallel()
	for name, storeOption := range map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return "" },
		"redis":    func(t *testing.T) string { return "redis " + testbed.StartRedis(t, testbed.Durable...).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, storeOption(t)+"\ninbox {\nbackoff 100ms\ngive_up_after 1s\n}")
			s.queue(booking("evt_fine"))
			s.awaitDead(0)
			s.app.Answer(http.StatusInternalServerError)
			ids, bodies := bookings(4)
			s.queue(bodies...)
			s.awaitDead(4)

			p := open(t, s.console)
			p.see("#endpoints", "Needs attention", name+" store")
			p.rows(5)
			p.click("#endpoints", "4 dead at shop")
			p.rows(4)
			p.click("#list", ids[0])
			p.see("#detail", "Dead", "HTTP 500", "upstream_failed", `"bookingId": "bkg_1"`)
			p.screenshot("detail")

			s.app.Answer(http.StatusOK)
			failedCalls := len(s.app.Calls())
			p.click("#detail", "Replay")
			s.awaitDead(3)
			p.see("#detail", "Delivered", "HTTP 200", "Bodies are held only")
			p.click("#detail", "Close")
			p.rows(3)
			p.click("#list", "Replay "+ids[1])
			p.rows(2)
			p.click("#endpoints", "Replay dead letters")
			p.see("#prompt", "Replay 2 dead letters?")
			p.click("#prompt", "Replay")
			p.see("#list", "No dead letters")
			p.see("#endpoints", "Healthy")
			s.awaitDead(0)
			s.expectOnceEach(failedCalls, ids...)
		})
	}
}

func TestReplayAllMatchingFollowsTheCursor(t *testing.T) {
	t.Parallel()
	s := startSite(t, inbox)
	ids, bodies := bookings(admin.MaxPage + 1)
	s.bury(append(bodies, testbed.Event("evt_other", "contact.created"))...)

	p := open(t, s.console+"#state=dead&type=booking.confirmed")
	p.click("#bulk", "Replay all matching")
	p.see("#prompt", "Replay 501 dead events?")
	p.screenshot("confirm")
	p.click("#prompt", "Replay")
	p.see("#toast", "501 dead events")
	s.awaitDead(1)
	s.expectOnceEach(len(ids)+1, ids...)
}

func TestDropAsksFirst(t *testing.T) {
	t.Parallel()
	s := startSite(t, inbox)
	s.bury(booking("evt_1"), booking("evt_2"), booking("evt_3"), testbed.Event("evt_kept", "contact.created", `{"workspaceId":"wks_b"}`))

	p := open(t, s.console+"#workspace=wks_a")
	p.click("#bulk", "Drop all matching")
	p.see("#prompt", "Drop 3 events?", "workspace wks_a", "any state")
	p.click("#prompt", "Cancel")
	p.click("#list", "evt_1")
	p.click("#detail", "Drop")
	p.see("#prompt", "Drop evt_1?")
	p.expectFocus("Cancel")
	p.press(kb.Escape)
	p.click("#detail", "Drop")
	s.awaitDead(4)
	p.click("#prompt", "Drop")
	p.see("#toast", "Dropped evt_1")
	p.rows(2)

	p.click("#bulk", "Drop all matching")
	p.click("#prompt", "Drop")
	p.click("#list", "Clear filters")
	p.see("#list", "evt_kept")
	s.awaitDead(1)
	s.app.ExpectCalls(4)
}

func TestPauseHoldsDeliveriesUntilResume(t *testing.T) {
	t.Parallel()
	s := startSite(t, inbox)
	p := open(t, s.console)
	p.click("#endpoints", "Pause")
	p.see("#endpoints", "Paused")
	s.queue(booking("evt_1"))
	p.see("#list", "Waiting", "Not tried yet")
	s.app.ExpectCalls(0)
	p.click("#endpoints", "Resume")
	s.awaitDead(0)
	s.expectOnceEach(0, "evt_1")
}

func TestKeyboardAloneFindsAndReplays(t *testing.T) {
	t.Parallel()
	s := startSite(t, inbox)
	s.bury(booking("evt_1"), booking("evt_2"))

	p := open(t, s.console)
	p.rows(2)
	p.press("/evt_1")
	p.rows(1)
	p.tabTo("evt_1")
	p.press(kb.Enter)
	p.see("#detail", "HTTP 422")
	p.press(kb.Escape)
	p.expectFocus("evt_1")
	p.press(kb.Enter)
	p.see("#detail", "HTTP 422")
	p.tabTo("Replay")
	p.press(kb.Enter)
	s.awaitDead(1)
	s.expectOnceEach(2, "evt_1")
}
