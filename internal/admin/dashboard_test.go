package admin

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyTheDashboardsFilesNeedNoToken(t *testing.T) {
	get := func(path string, calls ...string) *httptest.ResponseRecorder {
		o := Options{Token: func() string { return "secret" }, Metrics: NewRegistry()}
		for _, name := range calls {
			o.Calls = append(o.Calls, Get(name, func(context.Context, url.Values) (int, error) { return 1, nil }))
		}
		reply := httptest.NewRecorder()
		Handler(o).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return reply
	}
	for path, kind := range map[string]string{"/": "text/html", "/dashboard/main.js": "text/javascript", "/dashboard/page.css": "text/css"} {
		reply := get(path, "status")
		if header := reply.Header(); reply.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), kind) ||
			!strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: status %d with %v", path, reply.Code, header)
		}
	}
	for _, path := range []string{"/v1/status", "/metrics", "/dashboard/", "/dashboard/missing.js"} {
		if reply := get(path, "status"); reply.Code != http.StatusUnauthorized {
			t.Errorf("%s: status %d", path, reply.Code)
		}
	}
	if get("/").Code == http.StatusOK {
		t.Error("an extproc serves the page, though it has no API")
	}
	if strings.Contains(get("/", "status").Body.String(), "data-demo") || !strings.Contains(get("/", DemoCall).Body.String(), "data-demo") {
		t.Error("the page is marked as the demo's where it is not, or the reverse")
	}
}
