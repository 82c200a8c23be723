//go:build scale && linux

package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
)

// pageExpenseOf has the CPU time of the page's main thread while act runs, and its JavaScript heap afterwards.
func pageExpenseOf(page tab, act func()) expense {
	metric := func(name string) (value float64) {
		answer, err := chromedp.Call(page.ctx, performance.GetMetrics, cdp.Empty{})
		if err != nil {
			page.t.Fatal(err)
		}
		for _, m := range answer.Metrics {
			if m.Name == name {
				value = m.Value
			}
		}
		return value
	}
	before, start := metric("ThreadTime"), time.Now()
	act()
	return expense{time.Since(start), time.Duration((metric("ThreadTime") - before) * float64(time.Second)), int(metric("JSHeapUsedSize")) >> 20}
}

func TestScaleDashboard(t *testing.T) {
	rows := newScaleRows(t, "100 and 1,000 backends")
	for _, backends := range []int{100, 1000} {
		t.Run(strconv.Itoa(backends), func(t *testing.T) {
			g := startWideGateway(t, backends)
			page := openTab(t, "http://"+g.Admin, "")
			page.await("#lanes", "others")
			if _, err := chromedp.Call(page.ctx, performance.Enable, performance.EnableParams{}); err != nil {
				t.Fatal(err)
			}
			rows.add("Dashboard: load, in the browser", pageExpenseOf(page, func() {
				page.do(chromedp.Reload())
				page.await("#lanes", "others")
			}))
			var served expense
			rows.add("Dashboard: ten refreshes, in the browser", pageExpenseOf(page, func() {
				served = expenseOf(func() {
					evaluate[bool](page, `new Promise(done => { let left = 10; new PerformanceObserver(seen => {
						left -= seen.getEntries().filter(e => e.name.endsWith("/status")).length; if (left <= 0) done(true) }).observe({type: "resource"}) })`)
				}, g.XDS.PID())
			}))
			rows.add("Dashboard: ten refreshes, in xds", served)
			rows.add("Dashboard: show 40 more rows", pageExpenseOf(page, func() {
				page.do(chromedp.Click(chromedp.CSS("#more")))
				page.await("#lanes", "50 others")
			}))
			rows.add("Dashboard: filter by name", pageExpenseOf(page, func() {
				page.do(chromedp.SendKeys(chromedp.CSS("#filter"), "b77"))
				page.await("#lanes", "^b77 ")
			}))
			t.Logf("a status of %d backends has %d kB", backends,
				evaluate[int](page, `performance.getEntriesByType("resource").findLast(e => e.name.endsWith("/status")).encodedBodySize`)/1000)
		})
	}
}
