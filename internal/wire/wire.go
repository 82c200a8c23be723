// Package wire names what Envoy, its Lua, the xds server and the extproc say to each other.
package wire

import "time"

// Headers that users see.
const (
	ScopeHeader    = "x-tradewind-scope"
	PriorityHeader = "x-tradewind-priority"
	SessionHeader  = "x-tradewind-session"
	BackendHeader  = "x-tradewind-backend"
	RegionHeader   = "x-tradewind-region"
	ModelHeader    = "x-tradewind-model"
	AttemptsHeader = "x-tradewind-attempts"
	// RequestIDHeader is the client's, or else the front stage makes one.
	RequestIDHeader = "x-request-id"
	// AnthropicHeader tells the dialects apart on /v1/models, which both have.
	AnthropicHeader = "anthropic-version"
)

// Private request headers. The front stage removes any that a client sends.
const (
	TenantHeader  = "x-tradewind-tenant"
	ClusterHeader = "x-tradewind-cluster"
	// TriedHeader lists the request's earlier attempts, as "target:verdict" separated by spaces.
	TriedHeader = "x-tradewind-tried"
	// ElapsedHeader is the request's age in milliseconds.
	ElapsedHeader = "x-tradewind-elapsed"
	// ArrivalHeader tells requests apart, and is the same for every attempt of one. It is sent only while a canary runs.
	ArrivalHeader = "x-tradewind-arrival"
	// IdleHeader marks a stream, and picks the route that has its idle timeout.
	IdleHeader = "x-tradewind-idle"
	// AttemptHeader counts from 1.
	AttemptHeader = "x-envoy-attempt-count"
	TimeoutHeader = "x-envoy-upstream-rq-timeout-ms"
)

// Private reply headers.
const (
	TargetHeader = "x-tradewind-target"
	// RetryHeader holds the verdict on an attempt. Envoy stamps the status followed by its response flags,
	// such as "503-" or "503UF"; the extproc replaces that with RetryNo, or with RetryYes and a cause.
	RetryHeader = "x-tradewind-retry"
	RetryNo     = "no"
	RetryYes    = "yes-"
)

// Namespace holds the ticket, which is the dynamic metadata that travels with one attempt.
const Namespace = "tradewind"

// Fields of the ticket.
const (
	TicketTarget = "target"
	// TicketCall lets a lifetime stream take over the seats of the attempt that sent its stream.
	TicketCall = "call"
	// TicketOpen is true while the attempt's outcome and cost are left to the access log.
	TicketOpen = "open"
	// TicketBill is a spend.Bill, as text.
	TicketBill = "bill"
	// TicketStream says that the client asked for a stream.
	TicketStream = "stream"
	// TicketSieve is an llm.SieveNumber.
	TicketSieve = "sieve"
	// TicketFirstToken is the time to the first token, in seconds.
	TicketFirstToken = "first_token"
	// TicketPreamble and TicketEventSize are an llm.StreamShape.
	TicketPreamble  = "preamble"
	TicketEventSize = "event_size"
	// TicketCanary says where a canary counts the request. The next three come only with it.
	TicketCanary = "canary"
	// TicketLast says that Envoy will make no further attempt.
	TicketLast = "last"
	// TicketElapsed and TicketWaited are the request's age in seconds, at the attempt's start and at its first token.
	TicketElapsed = "elapsed"
	TicketWaited  = "waited"
	// TicketKept and TicketFinished are written by the sieve.
	TicketKept     = "kept"
	TicketFinished = "finished"
)

// Times that Envoy and the extproc must agree on.
const (
	// MessageTimeout is long because a large body takes a while, and running out sends it to the fallback.
	MessageTimeout = 10 * time.Second
	// LongestHold is the most that Envoy lets an extproc extend MessageTimeout to.
	LongestHold    = time.Hour
	HealthInterval = 500 * time.Millisecond
	// LogInterval is how often Envoy sends what its access log has gathered.
	LogInterval = 50 * time.Millisecond
)

// IdlePrefix starts every IdleValue.
const IdlePrefix = "for "

// IdleValue is IdleHeader's value for an idle timeout.
func IdleValue(idle time.Duration) string { return IdlePrefix + idle.String() }

// OwnReplyDetails is the response code detail of a reply that the extproc made.
const OwnReplyDetails = "tradewind_reply"

// Metadata that an Envoy or an extproc sends when it connects to the xds server.
const (
	RegionMetadata = "x-tradewind-region"
	// EdgeMetadata marks an Envoy that has listeners of the user's own.
	EdgeMetadata = "x-tradewind-edge"
)

// Names that a bootstrap and the served resources must agree on. They share an Envoy with the user's own.
const (
	FrontListener   = "tradewind_front"
	FallbackCluster = "tradewind_fallback"
	// IdentitySecret and PeerCASecret are in the bootstrap of an Envoy that uses mutual TLS.
	IdentitySecret = "tradewind_identity"
	PeerCASecret   = "tradewind_peer_ca"
)

// TokenVariable is the environment variable that holds the token shared by Envoy, xds and extproc.
const TokenVariable = "TRADEWIND_TOKEN"

// EnvoyAuthorization makes Envoy send the token from its own environment, which keeps it out of every config.
const EnvoyAuthorization = "Bearer %ENVIRONMENT(" + TokenVariable + ")%"
