// Package config reads and checks tradewind.yaml.
package config

import (
	"net/url"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// Config is a checked tradewind.yaml, with defaults filled in and every key and certificate read.
type Config struct {
	// Fleet keeps apart installations that share one Redis.
	Fleet   string
	Gateway Gateway
	Admin   Admin
	// Redis is a URL that may hold a password. It is empty when state stays in memory.
	Redis Secret
	// StateDir is an absolute path, which need not exist yet.
	StateDir    string
	Egress      Egress
	Prices      Prices
	Regions     map[string]Region
	Backends    map[string]Backend
	Pools       map[string]Pool
	Deployments map[string]Deployment
	Placement   Placement
	// Models is keyed by exact name or by routing.Pattern.
	Models  map[string]Model
	Tenants map[string]Tenant

	// Files lists the config file and every file it names, so that all of them can be watched.
	Files []string
}

// Region is a place where data is processed.
type Region struct {
	// Scope is routing.Global for a region that lies in none of the narrower scopes.
	Scope      routing.Scope
	Compliance []string
	// Extproc replaces Gateway.Extproc for the Envoys of this region.
	Extproc []string
	// RTT holds the round trips that the file gives; Config.RTT knows the rest.
	RTT map[string]time.Duration
	DNS Steering
}

// Backend is a provider's API or an inference server.
type Backend struct {
	// URL stands in for the client's /v1. Its path has no trailing slash, and it has no query or user.
	URL    *url.URL
	Region string
	APIKey Secret
	// KeyHeader is in lower case.
	KeyHeader string
	Endpoints llm.EndpointSet
	Headers   map[string]string
	Query     map[string]string
	Egress    Egress
	// StreamUsage lets the gateway ask for token counts on streams whose client did not.
	StreamUsage bool
	Probe       Probe
	Limits      routing.Limits
	// Discover makes each address of the URL's host a replica.
	Discover bool
	// Shard is set on the backends that WithShards adds.
	Shard *Shard
}

// Credential is the value of the backend's KeyHeader.
func (b Backend) Credential() Secret {
	if b.APIKey != "" && b.KeyHeader == "authorization" {
		return "Bearer " + b.APIKey
	}
	return b.APIKey
}

// Probe says how the collector watches a backend.
type Probe struct {
	Health bool
	// Inference is the interval between paid one-token requests; zero means none.
	Inference time.Duration
	// Metrics is where the backend reports its queue; nil means nowhere.
	Metrics *url.URL
}

// Model is a name that clients ask for.
type Model struct {
	Strategy routing.Strategy
	Tuning   routing.Tuning
	SLO      routing.SLO
	Timeouts routing.Timeouts
	Targets  []Target
	// Fallback is the exact name of another model, or empty.
	Fallback string
	Budget   routing.Budget
}

// Target is one model on one backend, or on a deployment's replicas.
type Target struct {
	// Exactly one of Backend and Deployment is set, until WithShards gives each shard's target both.
	Backend, Deployment string
	// Model is the backend's name for it; empty passes the client's name through.
	Model string
	// Tariff is the target's own price, under what the price file says.
	Tariff Tariff
	Weight int
	// MaxConcurrency is for each replica, and Context is in tokens. Zero says nothing.
	MaxConcurrency, Context int
	Lacks                   []llm.Feature
}

// Tenant is a caller with keys and a residency boundary.
type Tenant struct {
	APIKeys []Secret
	Scope   routing.Scope
	// Compliance is sorted and in lower case, here and on regions.
	Compliance []string
	// Models holds exact names and patterns; empty allows all.
	Models     []routing.Pattern
	AnyGateway bool
	Limits     routing.Limits
	Priority   routing.Priority
	Budget     routing.Budget
}
