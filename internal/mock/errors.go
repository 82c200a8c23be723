package mock

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"tradewind/internal/llm"
)

const (
	statusOverloaded  = 529
	insufficientQuota = "insufficient_quota"
)

// apiError is an error as a provider words it. Only the status is required.
type apiError struct {
	status  int
	message string
	// kind replaces the type and code that go with the status.
	kind string
}

var quotaError = apiError{
	status:  http.StatusTooManyRequests,
	message: "You exceeded your current quota, please check your plan and billing details.",
	kind:    insufficientQuota,
}

type errorNames struct{ openAIType, openAICode, anthropicType string }

var namesByStatus = map[int]errorNames{
	http.StatusUnauthorized:          {"invalid_request_error", "invalid_api_key", "authentication_error"},
	http.StatusPaymentRequired:       {insufficientQuota, insufficientQuota, "billing_error"},
	http.StatusForbidden:             {"invalid_request_error", "permission_denied", "permission_error"},
	http.StatusNotFound:              {"invalid_request_error", "model_not_found", "not_found_error"},
	http.StatusRequestEntityTooLarge: {"invalid_request_error", "request_too_large", "request_too_large"},
	http.StatusTooManyRequests:       {"rate_limit_error", "rate_limit_exceeded", "rate_limit_error"},
	http.StatusServiceUnavailable:    {"server_error", "server_is_overloaded", "overloaded_error"},
	statusOverloaded:                 {"server_error", "server_is_overloaded", "overloaded_error"},
}

// errorFor echoes the key in a 401, as real providers do, so that tests can see whether a gateway leaks it.
func errorFor(status int, r *http.Request) apiError {
	e := apiError{status: status}
	if status == http.StatusUnauthorized {
		e.message = "Incorrect API key provided: " + cmp.Or(strings.Join(presentedKeys(r), ", "), "(none)") + "."
	}
	return e
}

func badRequest(err error) apiError {
	return apiError{status: http.StatusBadRequest, message: err.Error()}
}

func (e apiError) names() errorNames {
	if e.kind != "" {
		return errorNames{e.kind, e.kind, e.kind}
	}
	if names, known := namesByStatus[e.status]; known {
		return names
	}
	if e.status >= http.StatusInternalServerError {
		return errorNames{"server_error", "server_error", "api_error"}
	}
	return errorNames{"invalid_request_error", "invalid_request", "invalid_request_error"}
}

// object is what goes under "error".
func (e apiError) object(dialect llm.Dialect) string {
	names, message := e.names(), quote(cmp.Or(e.message, http.StatusText(e.status), "Overloaded"))
	if dialect == llm.Anthropic {
		return fmt.Sprintf(`{"type":%q,"message":%s}`, names.anthropicType, message)
	}
	return fmt.Sprintf(`{"message":%s,"type":%q,"param":null,"code":%q}`, message, names.openAIType, names.openAICode)
}

func (e apiError) body(dialect llm.Dialect) []byte {
	if dialect == llm.Anthropic {
		return []byte(`{"type":"error","error":` + e.object(dialect) + "}")
	}
	return []byte(`{"error":` + e.object(dialect) + "}")
}

func (e apiError) send(w http.ResponseWriter, dialect llm.Dialect) {
	sendJSON(w, e.status, e.body(dialect))
}
