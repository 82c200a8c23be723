//go:build components || scale

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// tab is a page in a headless Chromium of its own.
type tab struct {
	t   testing.TB
	ctx context.Context
}

// openTab fails the test if the page calls another origin, or complains in the console of anything that does not
// match expected.
func openTab(t testing.TB, origin, expected string) tab {
	t.Helper()
	binary, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v\n`scripts/with-tools chromium` fetches it.", err)
	}
	// chromedp turns the sandbox off when it runs as root, and only then.
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(binary), chromedp.DisableGPU, chromedp.WindowSize(1360, 1000), chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)

	var watchers sync.WaitGroup
	var requests atomic.Int64
	messages, sent := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for message, err := range messages {
			if err == nil && message.Type != "debug" && (expected == "" || !regexp.MustCompile(expected).MatchString(message.Text)) {
				t.Errorf("the console says: %v", message)
			}
		}
	})
	watchers.Go(func() {
		for event, err := range sent {
			if err != nil {
				return
			} else if requests.Add(1); !strings.HasPrefix(event.Request.URL, origin+"/") {
				t.Errorf("the page asked for %s", event.Request.URL)
			}
		}
	})
	page := tab{t, ctx}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page says:\n%.4000s", strings.Join(strings.Fields(text), " "))
		}
		closeTab()
		stopBrowser()
		if watchers.Wait(); requests.Load() == 0 {
			t.Error("no request of the page was seen")
		}
	})
	page.do(chromedp.Navigate(origin + "/"))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, rig.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// text is what can be seen of the elements that selector finds, in lower case and with single spaces.
func (p tab) text(selector string) string {
	p.t.Helper()
	seen := evaluate[string](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(" ")`, selector)
	return strings.ToLower(strings.Join(strings.Fields(seen), " "))
}

func (p tab) await(selector, pattern string) {
	p.t.Helper()
	rig.Eventually(p.t, selector+" shows "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(p.text(selector)) })
}

func (p tab) count(selector string) int {
	p.t.Helper()
	return evaluate[int](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length`, selector)
}

// startWideGateway has backends b0, b1 and so on, all in model m. The last has the only weight.
func startWideGateway(t testing.TB, backends int) *rig.Gateway {
	url := rig.StartMock(t, mock.Options{}).URL
	var declared, targets strings.Builder
	for i := range backends {
		fmt.Fprintf(&declared, "  b%d: {url: %q, probe: {health: false, metrics: false}}\n", i, url)
		fmt.Fprintf(&targets, "    - {backend: b%d, weight: %d, price: {input: 1, output: 2}}\n", i, (i+1)/backends)
	}
	return rig.Start(t, rig.Options{
		Redis: testbed.StartRedis(t), Config: fmt.Sprintf("backends:\n%smodels:\n  m:\n    strategy: weighted\n    targets:\n%s", &declared, &targets),
	})
}
