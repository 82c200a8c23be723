package routing

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"tradewind/internal/llm"
)

// FinalError is what the caller gets when its last attempt, on target, has failed and been settled.
func (r *Router) FinalError(req *Request, target *Target, failure llm.Failure, wait time.Duration) *llm.Error {
	what := fmt.Sprintf("%s answered %d", target.BackendName, failure.Status)
	status, code := failure.Status, llm.CodeBackendFailed
	switch failure.Class {
	case llm.Throttled:
		code = llm.CodeRateLimited
		r.mu.Lock()
		wait = r.refusal(req, r.clock()).RetryAfter
		r.mu.Unlock()
	case llm.Misconfigured:
		// The caller's own key was fine, so this must not look like an authentication error.
		status, what = http.StatusBadGateway, what+", so the gateway's key or URL for it is wrong"
	case llm.NoMoney:
		status, what = http.StatusBadGateway, what+", and the gateway's account there is out of credit"
	default:
		if status < http.StatusInternalServerError {
			status = http.StatusServiceUnavailable
		}
	}
	if failure.Message != "" {
		what += " (" + failure.Message + ")"
	}
	final := req.failed(status, code, what)
	final.RetryAfter = wait
	return final
}

// TimedOut is the error for a request whose earlier attempts used up its time.
func (req *Request) TimedOut() *llm.Error {
	return req.failed(http.StatusGatewayTimeout, llm.CodeTimeout, fmt.Sprintf("the total timeout of %s has passed", req.Model.Timeouts.Total))
}

// failed tells the story of a request: each attempt, then last, then what ruled out the other backends.
func (req *Request) failed(status int, code, last string) *llm.Error {
	var events []string
	for _, tried := range req.Tried {
		name := "a backend"
		if target := req.Record.targets[tried.Target]; target != nil {
			name = target.BackendName
		}
		events = append(events, name+" "+tried.What)
	}
	if last != "" {
		events = append(events, last)
	}
	return llm.Errorf(status, code, "No backend could serve model %q: %s.%s",
		req.Model.Name, strings.Join(events, "; "), req.Access.Constraints(req.Model, req.Endpoint))
}
