// Package llm knows the few parts of the OpenAI and Anthropic APIs that a gateway must read or write.
package llm

import "strings"

// Endpoint is one inference API.
type Endpoint uint8

// The endpoints that are forwarded to backends.
const (
	Chat Endpoint = iota
	Completions
	Embeddings
	Responses
	Messages
	CountTokens
	// NumEndpoints lets callers range over the endpoints and index by them.
	NumEndpoints
)

// Paths that clients call.
const (
	// BasePath is the part of a client's path that a backend's URL stands in for.
	BasePath   = "/v1"
	ModelsPath = BasePath + "/models"
)

var endpoints = [NumEndpoints]struct{ name, path string }{
	Chat:        {"chat", BasePath + "/chat/completions"},
	Completions: {"completions", BasePath + "/completions"},
	Embeddings:  {"embeddings", BasePath + "/embeddings"},
	Responses:   {"responses", BasePath + "/responses"},
	Messages:    {"messages", BasePath + "/messages"},
	CountTokens: {"count_tokens", BasePath + "/messages/count_tokens"},
}

// String is the endpoint's name in the config file.
func (e Endpoint) String() string { return endpoints[e].name }

// Path is what clients call.
func (e Endpoint) Path() string { return endpoints[e].path }

// Suffix is what follows a backend's URL.
func (e Endpoint) Suffix() string { return strings.TrimPrefix(e.Path(), BasePath) }

// Dialect is the API family that the endpoint belongs to.
func (e Endpoint) Dialect() Dialect {
	if e == Messages || e == CountTokens {
		return Anthropic
	}
	return OpenAI
}

// Streams reports whether the endpoint can answer with server-sent events.
func (e Endpoint) Streams() bool { return e != Embeddings && e != CountTokens }

// EndpointAt finds the endpoint for a path without its query.
func EndpointAt(path string) (Endpoint, bool) {
	for e := range NumEndpoints {
		if e.Path() == path {
			return e, true
		}
	}
	return 0, false
}

// EndpointSet is a bit set of endpoints.
type EndpointSet uint8

// AllEndpoints holds every endpoint.
const AllEndpoints EndpointSet = 1<<NumEndpoints - 1

// Has reports whether e is in the set.
func (s EndpointSet) Has(e Endpoint) bool { return s&(1<<e) != 0 }

// With returns the set with e added.
func (s EndpointSet) With(e Endpoint) EndpointSet { return s | 1<<e }

// Dialect is a family of APIs that share one error shape.
type Dialect uint8

// The dialects.
const (
	OpenAI Dialect = iota
	Anthropic
)

// DialectOf tells which API a client is speaking. Both have /v1/models, where only Anthropic's version header differs.
func DialectOf(path string, hasAnthropicVersion bool) Dialect {
	if strings.HasPrefix(path, Messages.Path()) || hasAnthropicVersion && strings.HasPrefix(path, ModelsPath) {
		return Anthropic
	}
	return OpenAI
}
