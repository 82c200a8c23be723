package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

var backendKind = object("backend",
	required("url", "The base URL that stands in for the client's /v1, such as https://api.openai.com/v1.",
		convert(scalar(wantURL, ofType("string"), parseBaseURL), setURL), whole[Backend]),
	optional("region", "Where the backend processes data. Without one, it serves only GLOBAL requests.",
		regionReference, func(b *Backend) *string { return &b.Region }),
	apiKeyField,
	endpointsField,
	headersField,
	queryField,
	optional("egress", "How this backend is reached. Its authorities replace the system's.",
		egressKind, func(b *Backend) *Egress { return &b.Egress }),
	streamUsageField,
	optional("discover", "With dns, each address of the URL's host is a replica of its own.",
		convert(enum("way to discover", []string{"dns"}), func(_ *value, way string, into *bool) { *into = way != "" }),
		func(b *Backend) *bool { return &b.Discover }),
	optional("limits", "The most that the backend is sent, over all its models.",
		limitsKind, func(b *Backend) *routing.Limits { return &b.Limits }),
	probeField,
).then(checkKeyHeader)

// The fields that deployments have too.
var (
	apiKeyField = optional("api_key", "The key that the gateway sends to this backend.",
		secretWith(func(b *Backend) *Secret { return &b.APIKey },
			optional("header", "The header that carries the key. Unset, it is authorization, or x-api-key for api.anthropic.com.",
				headerName(checkSettableHeader), func(b *Backend) *string { return &b.KeyHeader }),
		), whole[Backend])
	endpointsField = optional("endpoints", "The APIs that the backend serves; unset means all. messages implies count_tokens.",
		endpointsKind(), func(b *Backend) *llm.EndpointSet { return &b.Endpoints })
	headersField = optional("headers", "Fixed headers for every request to this backend. Not for credentials.",
		headersKind, func(b *Backend) *map[string]string { return &b.Headers })
	queryField = optional("query", "Fixed query parameters for every request to this backend.",
		queryKind, func(b *Backend) *map[string]string { return &b.Query })
	streamUsageField = optional("stream_usage", "Asks for token counts on streams whose client did not. Unset, it is true, but false for Together.",
		boolKind, func(b *Backend) *bool { return &b.StreamUsage })
	probeField = optional("probe", "How the backend is watched.", probeKind, whole[Backend])
)

func checkKeyHeader(v *value, b *Backend) {
	if header := v.field("headers").field(b.KeyHeader); header != nil && v.field("api_key").has("header") {
		header.failf("this header carries the api_key; remove it from headers")
	}
}

// setURL also sets the defaults that follow from the URL. The fields that override them are read later.
func setURL(_ *value, base *url.URL, b *Backend) {
	b.URL = base
	b.KeyHeader = "authorization"
	if base.Hostname() == "api.anthropic.com" {
		b.KeyHeader = "x-api-key"
	}
	// Together sends its usage chunk unasked. If we asked too, we would hide it from a client that counts on it.
	b.StreamUsage = base.Hostname() != "api.together.ai" && base.Hostname() != "api.together.xyz"
	// Plain HTTP suggests the operator's own server; providers publish no metrics.
	if base.Scheme == "http" {
		b.Probe.Metrics = base.ResolveReference(&url.URL{Path: defaultMetricsPath})
	}
}

const wantURL = "an http:// or https:// URL, such as https://api.openai.com/v1"

// parseHTTPURL never repeats the URL, which may hold a key.
func parseHTTPURL(text string) (*url.URL, error) {
	if strings.ContainsAny(text, " {}<>") {
		return nil, errors.New("the URL holds a space or a placeholder; write it in full, since nothing in it is expanded")
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errExpected
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), ":")
	_, validPort := parsePort(u.Port())
	switch {
	case u.User != nil:
		return nil, errors.New("a URL cannot hold a user or password; use api_key: " + secretForms)
	case strings.Contains(text, "#"):
		return nil, errors.New("a URL cannot hold a fragment; remove the # and what follows it")
	case !validHost(u.Hostname()):
		return nil, errors.New("the URL needs a host name in ASCII or an IP address, as in https://api.openai.com/v1")
	case u.Port() != "" && !validPort:
		return nil, errors.New("the URL's port must be from 1 to 65535")
	}
	return u, nil
}

func parseBaseURL(text string) (*url.URL, error) {
	u, err := parseHTTPURL(strings.TrimRight(text, "/"))
	if err != nil {
		return nil, err
	}
	if u.RawQuery != "" || u.ForceQuery {
		return nil, errors.New("the URL cannot hold a query; move parameters to query: {name: value}, and a key to api_key")
	}
	for e := range llm.NumEndpoints {
		suffix := e.Suffix()
		// An Azure deployment may well be named "embeddings".
		if base, found := strings.CutSuffix(u.Path, suffix); found && !strings.HasSuffix(base, "/deployments") {
			return nil, fmt.Errorf("the URL stands in for /v1 and the gateway adds the rest; remove %s from its end", suffix)
		}
	}
	return u, nil
}

func endpointsKind() kind[llm.EndpointSet] {
	var all []llm.Endpoint
	for e := range llm.NumEndpoints {
		all = append(all, e)
	}
	names := listOf(enum("endpoint", all)).notEmpty("list at least one endpoint, or remove the field to allow all")
	k := convert(names, func(_ *value, listed []llm.Endpoint, set *llm.EndpointSet) {
		*set = 0
		for _, e := range listed {
			*set = set.With(e)
		}
		if set.Has(llm.Messages) {
			*set = set.With(llm.CountTokens)
		}
	})
	k.preset = func(set *llm.EndpointSet) { *set = llm.AllEndpoints }
	return k
}
