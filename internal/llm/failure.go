package llm

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Class says how an attempt ended, which decides whether to try elsewhere and what to think of the backend.
type Class uint8

// The classes.
const (
	Success Class = iota
	// CallersFault would fail on any backend.
	CallersFault
	// DoesNotFit is a prompt that is too large for this backend.
	DoesNotFit
	// NotFound is a model or endpoint that this backend does not have.
	NotFound
	// RejectsUsage is a backend that refuses stream_options.
	RejectsUsage
	Throttled
	Busy
	NoMoney
	Misconfigured
	Broken
	// Cut is a stream that broke after its first token.
	Cut
	ClientLeft
	// NumClasses lets callers range over the classes and index by them.
	NumClasses
)

var classNames = [NumClasses]string{
	"success", "callers_fault", "does_not_fit", "not_found", "rejects_usage", "throttled", "busy", "no_money",
	"misconfigured", "broken", "cut", "client_left",
}

func (c Class) String() string { return classNames[c] }

const (
	statusOverloaded     = 529 // Anthropic
	statusFlexAtCapacity = 498 // Groq
	maxQuotedMessage     = 300
)

// Failure is a backend's refusal or error.
type Failure struct {
	Class Class
	// Status is what the backend answered, or what its error would have had outside a 200.
	Status int
	// Message is the backend's own text. It is empty where that might echo a key.
	Message string
}

// Classify judges a reply that is not a success, by its status and the start of its body.
func Classify(status int, body []byte) Failure {
	return describe(gjson.ParseBytes(body)).classify(status)
}

// classifyEmbedded judges an error that came under status 200.
func classifyEmbedded(doc gjson.Result) Failure {
	e := describe(doc)
	status := e.status
	switch {
	case status >= http.StatusBadRequest:
	case e.names("insufficient_quota", "rate_limit", "too_many_requests"):
		status = http.StatusTooManyRequests
	case e.names("overloaded", "over_capacity"):
		status = http.StatusServiceUnavailable
	case e.names("authentication", "invalid_api_key", "permission"):
		status = http.StatusUnauthorized
	case e.names("invalid_", "context_length", "content_filter", "content_policy", "badrequest"):
		status = http.StatusBadRequest
	default:
		status = http.StatusBadGateway
	}
	return e.classify(status)
}

// backendError is the common ground of the providers' error shapes.
type backendError struct {
	// labels holds the machine-readable type, code and status, in lower case.
	labels        string
	message, text string
	status        int
	mentionsUsage bool
}

func describe(doc gjson.Result) backendError {
	mentionsUsage := strings.Contains(doc.Raw, "stream_options") || strings.Contains(doc.Raw, "include_usage")
	if doc.IsArray() {
		doc = doc.Get("0") // Gemini
	}
	if nested := doc.Get("error"); isSet(nested) {
		doc = nested
	}
	e := backendError{message: doc.Get("message").Str, mentionsUsage: mentionsUsage}
	if doc.Type == gjson.String {
		e.message = doc.Str
	} else if e.message == "" {
		e.message = doc.Get("detail").Str
	}
	if code := doc.Get("code").Int(); code < 600 {
		e.status = int(code)
	}
	e.labels = strings.ToLower(doc.Get("type").Str + " " + doc.Get("code").Str + " " + doc.Get("status").Str + " " +
		doc.Get("details.error_code").Str)
	e.text = strings.ToLower(e.message)
	return e
}

func (e backendError) names(labels ...string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return strings.Contains(e.labels, label) })
}

func (e backendError) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(e.text, phrase) })
}

// opens looks only at the start of the message, which a caller can't choose by sending a bad value.
func (e backendError) opens(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.HasPrefix(e.text, phrase) })
}

func (e backendError) classify(status int) Failure {
	failure := Failure{Class: e.class(status), Status: status}
	if failure.Class != Misconfigured {
		failure.Message = strings.ToValidUTF8(e.message[:min(len(e.message), maxQuotedMessage)], "")
	}
	return failure
}

func (e backendError) class(status int) Class {
	switch status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return Misconfigured
	case http.StatusPaymentRequired, http.StatusPreconditionFailed:
		return NoMoney
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented:
		if e.opens("previous response", "response with id", "item with id", "conversation", "file ", "no such file") {
			return CallersFault
		}
		return NotFound
	case http.StatusRequestEntityTooLarge:
		return DoesNotFit
	case http.StatusServiceUnavailable, statusOverloaded, statusFlexAtCapacity:
		return Busy
	case http.StatusRequestTimeout:
		return Broken
	}
	switch {
	case status >= http.StatusInternalServerError:
		return Broken
	case status < http.StatusBadRequest:
		// Relaying a redirect would send the client, and its prompt, to a host that nobody vetted.
		return Misconfigured
	case e.outOfMoney():
		return NoMoney
	case status == http.StatusTooManyRequests:
		return Throttled
	case e.tooLong():
		return DoesNotFit
	case status == http.StatusForbidden && !e.moderated(), e.opens("api key not valid", "api key expired", "incorrect api key"):
		return Misconfigured
	case e.mentionsUsage:
		return RejectsUsage
	default:
		return CallersFault
	}
}

func (e backendError) outOfMoney() bool {
	return e.names("insufficient_quota", "credit_balance", "spend_limit", "billing") ||
		e.opens("your credit balance", "you have reached your specified", "out of call volume quota", "out of bandwidth quota")
}

func (e backendError) tooLong() bool {
	return e.names("context_length", "exceed_context") ||
		e.says("context length", "context window", "context size", "prompt is too long", "input token count", "`inputs` tokens")
}

func (e backendError) moderated() bool {
	return e.names("moderation", "content_filter", "content_policy") || e.says("moderation", "flagged")
}

// isSet reports whether a value is there and holds something.
func isSet(value gjson.Result) bool {
	switch value.Raw {
	case "", "null", "false", `""`, "[]", "{}":
		return false
	}
	return true
}
