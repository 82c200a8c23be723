package routing

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"tradewind/internal/llm"
)

// Request is one attempt's question to the router.
type Request struct {
	// Tenant is empty on a gateway without tenants. AskedScope and AskedPriority are the request's headers.
	Tenant, AskedScope, AskedPriority string
	ModelName                         string
	Endpoint                          llm.Endpoint
	Stream                            bool
	// PromptTokens is an estimate.
	PromptTokens float64
	Needs        []llm.Feature
	// Affinity draws the request to the target that is likely to have its prompt cached.
	Affinity Affinity
	// Thrift above 1 leans the request towards cheaper targets, under Adaptive and Utility. 0 is the same as 1.
	Thrift float64
	// Origin is the backend that holds state which the request needs, if any.
	Origin string
	// OnTrial asks for the policy of the model's Trial, if it has one.
	OnTrial bool
	// Attempt counts from 1.
	Attempt int
	Tried   []Tried
	// Elapsed is the time that the earlier attempts took.
	Elapsed time.Duration

	// The router fills in the rest, from its latest record.
	Record   *Record
	Access   Access
	Priority Priority
	Model    *Model
}

// bind works out what the request may use under a record.
func (req *Request) bind(record *Record) (refusal *llm.Error) {
	req.Record = record
	if req.Access, refusal = record.AccessOf(req.Tenant, req.AskedScope); refusal != nil {
		return refusal
	}
	req.Access.origin = req.Origin
	if req.Priority, refusal = record.priorityOf(req.Tenant, req.AskedPriority); refusal != nil {
		return refusal
	}
	if req.Model, refusal = record.ModelFor(req.Access, req.ModelName); refusal != nil {
		return refusal
	}
	if req.OnTrial {
		req.Model, req.Access.onTrial = req.Model.arm(true), req.Model.Name
	}
	if req.Elapsed >= req.Model.Timeouts.Total {
		return req.failed(http.StatusGatewayTimeout, llm.CodeTimeout, fmt.Sprintf("the total timeout of %s has passed", req.Model.Timeouts.Total))
	}
	return nil
}

// Tried is an earlier attempt of the same request.
type Tried struct {
	Target string
	// What completes a sentence that starts with the backend's name.
	What string
	// Class is as far as it can be told without the reply's body.
	Class llm.Class
	// Repeatable says that the failure may well not happen again.
	Repeatable bool
}

func (req *Request) wasRefusedUsageBy(target *Target) bool {
	return slices.ContainsFunc(req.Tried, func(t Tried) bool { return t.Target == target.ID && t.Class == llm.RejectsUsage })
}

// Owner is told what the router decides about a call later on. Its methods run under the router's lock,
// so they must not block or call the router.
type Owner interface {
	// Decided says that a queued call has its Target or its Refusal.
	Decided()
	// Abandon says that the call's target has been found dead while another could serve it.
	Abandon()
}

// Call is one attempt, from its question to its release. The owner fills in Request and Owner.
type Call struct {
	Request
	Owner Owner

	// Either Target or Refusal is set once the call is decided.
	Target  *Target
	Refusal *llm.Error
	Started time.Time
	// Price is the target's at dispatch, with any cold start in its Request fee. Expected is what it was taken to buy.
	Price    Price
	Expected Tokens
	// Remaining is what is left of the request's total timeout.
	Remaining time.Duration
	// Last says that no attempt or no other target remains.
	Last bool
	// AskUsage says that the target can be asked for token counts on a stream.
	AskUsage bool
	// FirstTokenTimeout is zero where none applies.
	FirstTokenTimeout time.Duration

	// state is set while the call holds its seats.
	state  *targetState
	tenant *quota
	// load counts the target's requests in flight at dispatch, this one included.
	load int
	bet  bet
	// among counts the candidates of the pick, which all had this rank.
	among int
	rank  rank
	// giveUp is when a queued call is refused.
	arrived, giveUp time.Time
	// list is the queue that the call is in, or its target's calls that await an answer.
	list       *callList
	prev, next *Call
}

// callList is in order of arrival. It is linked through the calls, so that a pick allocates nothing.
type callList struct {
	first, last *Call
	length      int
}

func (l *callList) add(call *Call) {
	call.list, call.prev, call.next = l, l.last, nil
	if l.last == nil {
		l.first = call
	} else {
		l.last.next = call
	}
	l.last = call
	l.length++
}

// all allows the current call to be unlinked.
func (l *callList) all(yield func(*Call) bool) {
	for call := l.first; call != nil; {
		next := call.next
		if !yield(call) {
			return
		}
		call = next
	}
}

func (call *Call) unlink() {
	call.bet.leaveBacklog()
	l := call.list
	if l == nil {
		return
	}
	if call.prev == nil {
		l.first = call.next
	} else {
		call.prev.next = call.next
	}
	if call.next == nil {
		l.last = call.prev
	} else {
		call.next.prev = call.prev
	}
	l.length--
	call.list, call.prev, call.next = nil, nil, nil
}

func (r *Router) seat(call *Call, target *Target, now time.Time) {
	state := r.stateOf(target)
	call.Target, call.Started, call.state, call.tenant = target, now, state, r.tenants[call.Tenant]
	state.lastActive = now
	call.moveSeats(1)
	call.load = state.taken()
}

func (call *Call) moveSeats(by int) {
	call.state.own += by
	for _, q := range []*quota{call.state.backend, call.tenant} {
		if q != nil {
			q.own += by
		}
	}
}

// Occupy counts a stream that another replica sent and that is already running.
func (r *Router) Occupy(target *Target, tenant string) *Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := &Call{Tenant: tenant}
	r.seat(call, target, r.clock())
	return call
}

// Release takes a call out of the queue or gives up its seats. Releasing it again does nothing.
func (r *Router) Release(call *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(call)
}

func (r *Router) release(call *Call) {
	call.unlink()
	if state, tenant := call.state, call.tenant; state != nil {
		call.moveSeats(-1)
		call.state, call.tenant = nil, nil
		r.offerSeats(state, tenant)
	}
}
