package admin

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestAPIRefusesOtherSitesAndReboundHosts(t *testing.T) {
	const bearer = "Bearer secret"
	type headers = map[string]string
	for name, c := range map[string]struct {
		token, host string
		headers     headers
		want        int
	}{
		"a command":                     {want: http.StatusOK},
		"localhost":                     {host: "localhost:9090", want: http.StatusOK},
		"its own page":                  {headers: headers{"Sec-Fetch-Site": "same-origin", "Origin": "http://127.0.0.1:9090"}, want: http.StatusOK},
		"an address that was typed":     {headers: headers{"Sec-Fetch-Site": "none"}, want: http.StatusOK},
		"another site":                  {headers: headers{"Sec-Fetch-Site": "cross-site"}, want: http.StatusForbidden},
		"another port":                  {headers: headers{"Sec-Fetch-Site": "same-site"}, want: http.StatusForbidden},
		"another site's old browser":    {headers: headers{"Origin": "https://site.example"}, want: http.StatusForbidden},
		"a sandboxed page":              {headers: headers{"Origin": "null"}, want: http.StatusForbidden},
		"a rebound name":                {host: "site.example:9090", headers: headers{"Sec-Fetch-Site": "same-origin"}, want: http.StatusForbidden},
		"a name that starts as ours":    {host: "localhost.site.example", want: http.StatusForbidden},
		"the token, by any name":        {token: "secret", host: "admin.example", headers: headers{"Authorization": bearer}, want: http.StatusOK},
		"no token":                      {token: "secret", want: http.StatusUnauthorized},
		"a rebound name with no token":  {token: "secret", host: "site.example", headers: headers{"Sec-Fetch-Site": "same-origin"}, want: http.StatusUnauthorized},
		"another site with the token":   {token: "secret", headers: headers{"Authorization": bearer, "Sec-Fetch-Site": "cross-site"}, want: http.StatusForbidden},
		"another origin with the token": {token: "secret", headers: headers{"Authorization": bearer, "Origin": "https://site.example"}, want: http.StatusForbidden},
	} {
		for _, call := range []string{"GET /v1/call", "POST /v1/call", "GET /metrics"} {
			method, path, _ := strings.Cut(call, " ")
			answered := false
			metrics := prometheus.NewRegistry()
			metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "read"}, func() float64 { answered = true; return 0 }))
			handler := Handler(Options{Token: func() string { return c.token }, Metrics: metrics, Calls: []Call{
				Get("call", func(context.Context, url.Values) (int, error) { answered = true; return 0, nil }),
				Post("call", func(context.Context, struct{}) (int, error) { answered = true; return 0, nil }),
			}})
			request, reply := httptest.NewRequest(method, "http://127.0.0.1:9090"+path, strings.NewReader("{}")), httptest.NewRecorder()
			if request.RemoteAddr = "127.0.0.1:50000"; c.host != "" {
				request.Host = c.host
			}
			request.Header.Set("Content-Type", "application/json")
			for header, value := range c.headers {
				request.Header.Set(header, value)
			}
			handler.ServeHTTP(reply, request)
			if reply.Code != c.want || answered != (c.want == http.StatusOK) || reply.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s from %s: got %d %v, answered %t; want %d", call, name, reply.Code, reply.Header(), answered, c.want)
			}
		}
	}
}
