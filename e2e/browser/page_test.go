// Package browser tests the web console in Chromium, against the real binary.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"caddy-connect-verify/internal/testbed"
)

// screenshotsVariable names a folder to write screenshots to.
const screenshotsVariable = "CONNECT_VERIFY_SCREENSHOTS"

// chromium is started by the first test that needs it, and shared.
var chromium struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

func sharedBrowser(t testing.TB) context.Context {
	t.Helper()
	program := testbed.Program(t, "chromium", "chromium-browser", "google-chrome")
	chromium.once.Do(func() {
		// Given no user-data-dir, chromedp makes a fresh one and removes it.
		options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
		for _, flag := range []string{
			"headless", "disable-gpu", "disable-quic", "no-first-run",
			"disable-background-networking", "disable-component-update", "disable-sync",
		} {
			options = append(options, chromedp.Flag(flag, true))
		}
		allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, _ := chromedp.NewContext(allocator)
		chromium.ctx, chromium.err = ctx, chromedp.Do(ctx)
		chromium.stop = func() {
			_ = chromedp.Cancel(ctx) // release ends a browser that did not close
			release()
		}
	})
	testbed.Must(t, chromium.err)
	return chromium.ctx
}

// page is a window. Its test fails on any exception, console message or breach of the policy.
type page struct {
	t   testing.TB
	ctx context.Context
}

func open(t testing.TB, url string) page {
	t.Helper()
	ctx, closeWindow := chromedp.NewContext(sharedBrowser(t), chromedp.WithNewWindow(true))
	p := page{t, ctx}
	p.resize(1280, 900)
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs each error status, including those that the page explains.
			if message.Source != "network" || !strings.Contains(message.URL, "/connect/") {
				t.Errorf("the browser logged: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page shows:\n%.3000s", text)
		}
		closeWindow()
		watching.Wait()
	})
	// Windows of parallel tests would otherwise take the focus from each other.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	testbed.Must(t, err)
	p.do(chromedp.Navigate(url))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	testbed.Must(p.t, chromedp.Do(p.ctx, steps...))
}

// eval calls a JavaScript function with these arguments, and waits for its result.
func eval[T any](p page, function string, args ...any) T {
	p.t.Helper()
	encoded, err := json.Marshal(append([]any{}, args...))
	testbed.Must(p.t, err)
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded), chromedp.EvalAwaitPromise))
	testbed.Must(p.t, err)
	return result
}

// until waits for a JavaScript function to return true.
func (p page) until(function string, args ...any) {
	p.t.Helper()
	testbed.Eventually(p.t, fmt.Sprint(function, " holds for ", args), func() bool { return eval[bool](p, function, args...) })
}

// text is what the first match of selector shows.
func (p page) text(selector string) string {
	p.t.Helper()
	return eval[string](p, `s => { const e = document.querySelector(s); return e?.checkVisibility() ? e.innerText : "" }`, selector)
}

// see waits until selector shows each text.
func (p page) see(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		testbed.Eventually(p.t, fmt.Sprintf("%s shows %q", selector, text), func() bool { return strings.Contains(p.text(selector), text) })
	}
}

func (p page) count(selector string, want int) {
	p.t.Helper()
	p.until(`(s, n) => document.querySelectorAll(s).length === n`, selector, want)
}

func (p page) rows(want int) {
	p.t.Helper()
	p.count("#activity:not([hidden]) tbody tr", want)
}

// click uses the mouse on the link or button of this name within scope, once nothing covers it.
func (p page) click(scope, name string) {
	p.t.Helper()
	var at []float64
	testbed.Eventually(p.t, fmt.Sprintf("%q in %s can be clicked", name, scope), func() bool {
		at = eval[[]float64](p, `(scope, name) => {
			const target = [...document.querySelectorAll(scope + " :is(a, button)")].find(e => (e.ariaLabel ?? e.textContent) === name);
			if (!target) return [];
			target.scrollIntoView({block: "center"});
			const box = target.getClientRects()[0];
			const at = box ? [box.x + box.width / 2, box.y + box.height / 2] : [0, 0];
			return target.contains(document.elementFromPoint(...at)) ? at : [];
		}`, scope, name)
		return len(at) > 0
	})
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press types as a keyboard does. chromedp.KeyEvent sends each character apart
// from its key, so it arrives even if the page cancels the key or moves the focus.
func (p page) press(keys string) {
	p.t.Helper()
	for _, character := range keys {
		key := kb.Keys[character]
		for _, event := range []input.DispatchKeyEventParams{{Type: "keyDown", Text: key.Text}, {Type: "keyUp"}} {
			event.Key, event.Code, event.WindowsVirtualKeyCode = key.Key, key.Code, key.Windows
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event)
			testbed.Must(p.t, err)
		}
	}
}

const hasFocus = `name => { const e = document.activeElement; return (e.ariaLabel ?? (e.name || e.textContent)) === name }`

func (p page) expectFocus(name string) {
	p.t.Helper()
	p.until(hasFocus, name)
}

func (p page) tabTo(name string) {
	p.t.Helper()
	for range 40 {
		if p.press("\t"); eval[bool](p, hasFocus, name) {
			return
		}
	}
	p.t.Fatalf("Tab does not reach %q", name)
}

func (p page) resize(width, height int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}

func (p page) prefer(colorScheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colorScheme}},
	})
	testbed.Must(p.t, err)
}

func (p page) screenshot(name string) {
	p.t.Helper()
	folder := os.Getenv(screenshotsVariable)
	if folder == "" {
		return
	}
	image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	testbed.Must(p.t, err)
	testbed.Must(p.t, os.MkdirAll(folder, 0o750))
	testbed.Must(p.t, os.WriteFile(filepath.Join(folder, name+".png"), image, 0o600))
}
