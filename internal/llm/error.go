package llm

import (
	"fmt"
	"net/http"
	"time"
)

// Codes of the gateway's own errors. Clients may branch on them.
const (
	CodeInvalidBody     = "invalid_request_body"
	CodeInvalidScope    = "invalid_scope"
	CodeInvalidPriority = "invalid_priority"
	CodeUnsupported     = "unsupported_by_model"
	CodeInvalidKey      = "invalid_api_key"
	CodeForbidden       = "forbidden"
	CodeUnknownModel    = "model_not_found"
	CodeUnknownPath     = "unknown_path"
	CodeTooLarge        = "request_too_large"
	CodeRateLimited     = "rate_limit_exceeded"
	CodeBudgetExhausted = "budget_exhausted"
	CodeNoBackend       = "no_allowed_backend"
	CodeBackendFailed   = "backend_failed"
	CodeStateUnknown    = "state_unknown"
	CodeTimeout         = "timeout"
	CodeOverloaded      = "gateway_overloaded"
	CodeGateway         = "gateway_error"
)

// Error is a reply that the gateway gives in place of a backend's.
type Error struct {
	Status  int
	Code    string
	Message string
	// RetryAfter is zero when no useful wait is known.
	RetryAfter time.Duration
}

// ErrUnknownPath answers any path or method that is not an endpoint.
var ErrUnknownPath = Errorf(http.StatusNotFound, CodeUnknownPath, "There is no such endpoint. The gateway serves GET /v1/models, "+
	"and POST /v1/chat/completions, /v1/completions, /v1/embeddings, /v1/responses, /v1/messages and /v1/messages/count_tokens. "+
	"An OpenAI SDK's base URL ends in /v1, and an Anthropic SDK's does not.")

// Errorf builds an Error.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Fields is the error in a dialect's shape.
func (e *Error) Fields(dialect Dialect) map[string]any {
	detail := map[string]any{"type": errorType(e.Status, dialect), "code": e.Code, "message": e.Message}
	if dialect == Anthropic {
		return map[string]any{"type": "error", "error": detail}
	}
	detail["param"] = nil
	return map[string]any{"error": detail}
}

// Body is Fields as JSON.
func (e *Error) Body(dialect Dialect) []byte { return marshal(e.Fields(dialect)) }

// Event is the error as a server-sent event that makes the endpoint's SDKs raise.
func (e *Error) Event(endpoint Endpoint) string {
	fields := e.Fields(endpoint.Dialect())
	if endpoint == Chat || endpoint == Completions {
		return fmt.Sprintf("data: %s\n\n", marshal(fields))
	}
	if endpoint == Responses {
		// The API documents flat fields, but its SDKs raise only on a nested error.
		fields["type"], fields["code"], fields["message"] = "error", e.Code, e.Message
	}
	return fmt.Sprintf("event: error\ndata: %s\n\n", marshal(fields))
}

func errorType(status int, dialect Dialect) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case dialect == Anthropic && status == http.StatusPaymentRequired:
		return "billing_error"
	case status == http.StatusPaymentRequired:
		return "insufficient_quota"
	case dialect == Anthropic && status == http.StatusNotFound:
		return "not_found_error"
	case dialect == Anthropic && status == http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case dialect == Anthropic && status == statusOverloaded:
		return "overloaded_error"
	case status < http.StatusInternalServerError:
		return "invalid_request_error"
	case dialect == Anthropic:
		return "api_error"
	default:
		return "server_error"
	}
}
