package routing

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tradewind/internal/llm"
)

// tenantRefusal is nil while the tenant is within its limits. soon says that a short wait may bring it back
// within them. The refusal is built only when it is needed, since a waiting call is asked about many times.
func (r *Router) tenantRefusal(req *Request, now time.Time) (refusal func() *llm.Error, soon bool) {
	tenant := r.tenants[req.Tenant]
	if tenant == nil || req.Attempt > 1 {
		return nil, false
	}
	if wait := tenant.rateWait(req.PromptTokens, now); wait > 0 {
		limit := fmt.Sprintf("%d tokens a minute", tenant.limits.TPM)
		if tenant.requests.wait(1, tenant.limits.RPM, now) == wait {
			limit = fmt.Sprintf("%d requests a minute", tenant.limits.RPM)
		}
		return func() *llm.Error { return overTenantLimit(limit, wait) }, false
	}
	if !tenant.hasSeat(r.replicas) {
		return func() *llm.Error {
			return overTenantLimit(fmt.Sprintf("%d requests at once", tenant.limits.Concurrency), seatWait)
		}, true
	}
	return nil, false
}

func overTenantLimit(limit string, wait time.Duration) *llm.Error {
	refusal := llm.Errorf(http.StatusTooManyRequests, llm.CodeRateLimited, "This tenant has reached its limit of %s.", limit)
	refusal.RetryAfter = wait
	return refusal
}

// refusal explains why no target can be sent this attempt.
func (r *Router) refusal(req *Request, s survey, now time.Time) *llm.Error {
	if !slices.ContainsFunc(req.Model.Targets, req.allows) && len(req.Tried) == 0 && s.wait == 0 {
		return req.NoBackend()
	}
	wait := r.soonestRoom(req, s, now)
	if wait == 0 {
		return req.failed(http.StatusServiceUnavailable, llm.CodeBackendFailed, "no other attempt is likely to work")
	}
	refusal := req.failed(http.StatusTooManyRequests, llm.CodeRateLimited, "every backend that works is full or rate limited")
	refusal.RetryAfter = wait
	return refusal
}

// soonestRoom also counts the targets that this request has used up, since the client's next one may use them.
func (r *Router) soonestRoom(req *Request, s survey, now time.Time) time.Duration {
	soonest := s.wait
	for _, target := range req.Model.Targets {
		if p := &r.stateOf(target).pauses[wholeTarget]; req.allows(target) && p.active(now) && p.cause == llm.Throttled {
			if wait := p.until.Sub(now); soonest == 0 || wait < soonest {
				soonest = wait
			}
		}
	}
	return soonest
}

// FinalError is what the caller gets when a call has failed and ended, and no attempt will follow.
// wait is what the backend asked for.
func (r *Router) FinalError(call *Call, failure llm.Failure, wait time.Duration) *llm.Error {
	what := fmt.Sprintf("%s answered %d", call.Target.BackendName, failure.Status)
	status, code := failure.Status, llm.CodeBackendFailed
	switch failure.Class {
	case llm.Throttled:
		r.mu.Lock()
		now := r.clock()
		s, _ := r.options(call.after(failure.Class), now)
		code, wait = llm.CodeRateLimited, max(r.soonestRoom(&call.Request, s, now), time.Millisecond)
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
	final := call.failed(status, code, what)
	final.RetryAfter = wait
	return final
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
	return llm.Errorf(status, code, "No backend could serve model %q: %s.%s",
		req.Model.Name, strings.Join(append(events, last), "; "), req.Access.constraints(req.Model, req.Endpoint, req.Needs))
}
