package config

import (
	"net/url"
	"strings"
	"time"
)

const (
	defaultMetricsPath       = "/metrics"
	defaultInferenceInterval = 30 * time.Second
	minInferenceInterval     = time.Second
)

var switchOrText = anyOf(ofType("boolean"), ofType("string"))

// probeKind fills in a Backend rather than a Probe, since metrics depends on the backend's URL.
var probeKind = object("probe",
	optional("health", "Checks that the backend is up, at no cost.",
		boolKind.orElse(true), func(b *Backend) *bool { return &b.Probe.Health }),
	optional("inference", "Times a paid one-token request: true for every 30s, or an interval.",
		numeric("true, false, or an interval from 1s to 24h", switchOrText, parseInferenceInterval).orElse(false),
		func(b *Backend) *time.Duration { return &b.Probe.Inference }),
	optional("metrics", "Where the backend reports its queue: a path, a URL on the same host, true for /metrics, or false. "+
		"Unset, it is true for http:// backends and false for https:// ones.",
		convert(scalar("true, false, a path such as /metrics, or a URL", switchOrText, parseMetricsLocation), setMetrics), whole[Backend]),
)

func parseInferenceInterval(text string) (time.Duration, error) {
	if on, err := parseBool(text); err == nil {
		if on {
			return defaultInferenceInterval, nil
		}
		return 0, nil
	}
	interval, err := parseDuration(text)
	if err == nil && interval < minInferenceInterval {
		return 0, errExpected
	}
	return interval, err
}

// parseMetricsLocation returns a URL that may be relative to the backend's, or nil for off.
func parseMetricsLocation(text string) (location *url.URL, err error) {
	if on, notSwitch := parseBool(text); notSwitch == nil {
		if on {
			location = &url.URL{Path: defaultMetricsPath}
		}
		return location, nil
	}
	if !strings.HasPrefix(text, "/") {
		return parseHTTPURL(text)
	}
	if location, err = url.ParseRequestURI(text); err != nil || strings.HasPrefix(text, "//") {
		return nil, errExpected
	}
	return location, nil
}

func setMetrics(v *value, location *url.URL, b *Backend) {
	if location == nil || b.URL == nil {
		b.Probe.Metrics = nil
		return
	}
	b.Probe.Metrics = b.URL.ResolveReference(location)
	// A probe may carry the backend's key, which must reach no other host.
	if b.Probe.Metrics.Hostname() != b.URL.Hostname() {
		v.failf("must be on the same host as the backend's url, on any port; or write a path such as /metrics")
	}
}
