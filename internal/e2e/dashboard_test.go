//go:build components

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func rowOf(backend string) string { return fmt.Sprintf(`#lanes [data-backend=%q]`, backend) }

// awaitShare waits until a backend's share, in percent, lies between least and most.
func (p tab) awaitShare(backend string, least, most int) {
	p.t.Helper()
	rig.Eventually(p.t, fmt.Sprintf("%s has from %d%% to %d%%", backend, least, most), func() bool {
		share, err := strconv.Atoi(strings.Trim(p.text(rowOf(backend)+" .share > :first-child"), "<%"))
		return err == nil && least <= share && share <= most
	})
}

func (p tab) press(label string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(fmt.Sprintf("button[aria-label=%q]", label))))
}

// The demo's traffic is a third for aurora, two ninths for borealis, a ninth for cirrus and a third for the pools.
func TestComponentDashboardButtonsMoveTheDemosTraffic(t *testing.T) {
	t.Parallel()
	demo := rig.Command(t, nil, "demo", "--listen", testbed.FreeAddr(t), "--admin", testbed.FreeAddr(t), "--for", "10m")
	t.Cleanup(func() { demo.Stop() })
	demo.AwaitOutput("Ctrl-C stops")
	page := openTab(t, regexp.MustCompile(`dashboard.*\s+(http://\S+)/`).FindStringSubmatch(demo.Output.String())[1], "")
	page.await("#plan", `us-iowa .* 4 ready us-virginia .* 4 ready$`)
	page.await("#budgets", `chat model \$0\.\d+ of \$5\.00`)
	page.await("#cost", `aurora \$0\.\d+`)
	page.awaitShare("oss@iowa", 8, 30)
	page.awaitShare("aurora", 25, 100)
	page.awaitShare("cirrus", 8, 100)

	page.press("Reprice cirrus")
	page.press("Lose iowa")
	page.await(rowOf("cirrus"), `\$12\.50 in`)
	page.awaitShare("cirrus", 0, 4)
	page.awaitShare("oss@oregon", 5, 100)
	page.await("#plan", `us-oregon .* 4 ready us-virginia .* 4 ready$`)

	page.awaitShare("aurora", 20, 100)
	page.press("Slow aurora")
	page.awaitShare("aurora", 0, 12)
	page.awaitShare("borealis", 45, 100)
	page.await(rowOf("aurora"), "over slo")

	page.press("Break borealis")
	page.await(rowOf("borealis"), "dead")
	page.awaitShare("borealis", 0, 20)
	page.awaitShare("cirrus", 25, 100)
	page.await("#events", "borealis is dead")

	page.press("Reprice cirrus")
	page.await(rowOf("cirrus"), `\$2\.50 in`)
	page.await(`[aria-pressed="true"]`, "^slow break lose iowa$")

	moving := func() bool {
		return evaluate[bool](page, `document.getAnimations().some(a => a.playState === "running")`)
	}
	rig.Eventually(t, "the ribbons move", moving)
	if _, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-reduced-motion", Value: "reduce"}},
	}); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "nothing moves", func() bool { return !moving() })
	for _, width := range []int64{1130, 800, 340} {
		page.do(chromedp.EmulateViewport(width, 800))
		if over := evaluate[int](page, `document.documentElement.scrollWidth - innerWidth`); over > 0 {
			t.Errorf("at %d px the page is %d px too wide", width, over)
		}
	}
}

func TestComponentDashboardTakesATokenAndOutlivesXDS(t *testing.T) {
	t.Parallel()
	const token, markup = "admin-token-0123456789", `<b>m</b>&amp;`
	config := fmt.Sprintf("admin: {token: {env: TOKEN}}\nbackends: {a: {url: %q}}\nmodels: {m: {targets: [{backend: a, model: %q}]}}\n",
		rig.StartMock(t, mock.Options{}).URL, markup)
	g := rig.Start(t, rig.Options{Config: config, Redis: testbed.StartRedis(t), Env: []string{"TOKEN=" + token}})
	page := openTab(t, "http://"+g.Admin, `status of 401|net::ERR_`)

	// The field has the focus, so the keyboard is enough.
	page.await("#link", "locked")
	page.do(chromedp.KeyEvent("wrong" + kb.Enter))
	page.await("#sign-in", "that token was refused")
	page.do(chromedp.KeyEvent(token + kb.Enter))
	page.await(rowOf("a"), regexp.QuoteMeta(markup)+".* healthy")
	page.await("#plan", "no gpu replicas are placed")
	page.await("#budgets", "none is set")
	if leaks := evaluate[[]string](page, `[location.href, document.cookie, JSON.stringify(localStorage), document.documentElement.outerHTML,
		...performance.getEntriesByType("resource").map(e => e.name)].filter(text => text.includes(%q))`, token); len(leaks) > 0 {
		t.Errorf("the token is in %q", leaks)
	}
	if buttons := page.text("button"); buttons != "pause" {
		t.Errorf("outside the demo, the buttons are %q", buttons)
	}

	page.do(chromedp.Reload())
	rig.Expect(t, g.Stream("m"), http.StatusOK)
	page.awaitShare("a", 100, 100)
	g.WriteConfig(config + "tenantz: 1")
	page.await("#notices", "was not applied.*tenantz")
	page.await("#events", "tenantz")

	g.XDS.Kill()
	page.await("#outage", "can't be read.*this is how things stood at")
	g.WriteConfig(config)
	g.XDS.Start()
	page.await("#link", "live")
	g.WriteConfig(config + "backendz: 1")
	page.await("#events", "backendz.*tenantz")
	if outage := page.text("#outage"); outage != "" {
		t.Errorf("the page still says %q", outage)
	}
}

func TestComponentDashboardFindsTheBusyAmongAThousandBackends(t *testing.T) {
	t.Parallel()
	g := startWideGateway(t, 1000)
	page := openTab(t, "http://"+g.Admin, "")
	page.await("#lanes", "990 others")
	rig.Eventually(t, "the busy backend has a row", func() bool {
		rig.Expect(t, g.Stream("m"), http.StatusOK, "b999")
		return strings.Contains(page.text(rowOf("b999")), "100%")
	})
	page.do(chromedp.Click(chromedp.CSS("#more")))
	page.await("#lanes", "950 others")
	page.do(chromedp.SendKeys(chromedp.CSS("#filter"), "B777"))
	page.await("#lanes", "^b777 .* 999 others")
	if rows := page.count("#lanes tr"); rows != 2 {
		t.Errorf("the filter leaves %d rows", rows)
	}
	page.do(chromedp.KeyEvent("x"))
	page.await("#traffic", "no target matches")
}
