package extproc

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// requestHead holds the request headers that routing reads. The listener forwards no others.
type requestHead struct {
	path, query      string
	isGet, isPost    bool
	tenant, scope    string
	tried            string
	attempt          int
	elapsed          time.Duration
	contentLength    int64
	anthropic, coded bool
}

func (h *requestHead) read(name, value []byte) {
	switch string(name) {
	case ":path":
		h.path = string(value)
		if at := strings.IndexByte(h.path, '?'); at >= 0 {
			h.path, h.query = h.path[:at], h.path[at:]
		}
	case ":method":
		h.isGet, h.isPost = string(value) == http.MethodGet, string(value) == http.MethodPost
	case wire.TenantHeader:
		h.tenant = string(value)
	case wire.ScopeHeader:
		// Two scopes make an invalid one, as they do on the fallback routes.
		if h.scope != "" {
			h.scope += ","
		}
		h.scope += string(value)
	case wire.TriedHeader:
		h.tried = string(value)
	case wire.AttemptHeader:
		h.attempt = wholeNumber(value)
	case wire.ElapsedHeader:
		h.elapsed = time.Duration(wholeNumber(value)) * time.Millisecond
	case "content-length":
		h.contentLength = int64(wholeNumber(value))
	case "content-encoding":
		h.coded = string(value) != "identity"
	case wire.AnthropicHeader:
		h.anthropic = true
	}
}

// wholeNumber reads a header that Envoy wrote or checked.
func wholeNumber(value []byte) int {
	number, _ := strconv.Atoi(string(value))
	return number
}

func (a *attempt) onRequestHeaders() {
	head := &a.head
	a.in.eachHeader(head.read)
	tried, missingCluster := wire.ParseTried(head.tried)
	if missingCluster || !a.table.Knows(head.tenant) {
		// Envoy's config and our record differ for the moment. With no pick, it routes by its own.
		a.done = true
		return
	}
	a.dialect = llm.DialectOf(head.path, head.anthropic)
	access, refusal := a.table.AccessOf(head.tenant, head.scope)
	endpoint, isInference := llm.EndpointAt(head.path)
	a.request = routing.Request{Record: a.table.Record, Access: access, Endpoint: endpoint, Attempt: head.attempt, Tried: tried}
	switch {
	case refusal != nil:
		a.refuse(refusal)
	case head.isGet && (head.path == llm.ModelsPath || strings.HasPrefix(head.path, llm.ModelsPath+"/")):
		a.listModels()
	case !isInference || !head.isPost:
		a.refuse(llm.ErrUnknownPath)
	case head.coded:
		a.refuse(llm.Errorf(http.StatusUnsupportedMediaType, llm.CodeInvalidBody, "The request body must not be compressed."))
	case a.in.endOfStream:
		a.refuse(llm.Errorf(http.StatusBadRequest, llm.CodeInvalidBody, "The request has no body."))
	default:
		a.send(a.out.reset(0).answer(requestHeaders))
	}
}

func (a *attempt) listModels() {
	var body []byte
	if escaped := strings.TrimPrefix(a.head.path[len(llm.ModelsPath):], "/"); escaped == "" {
		body = llm.ModelList(a.dialect, a.table.ModelNames(a.request.Access))
	} else {
		name, err := url.PathUnescape(escaped)
		if err != nil {
			a.refuse(llm.ErrUnknownPath)
			return
		}
		if _, refusal := a.table.ModelFor(a.request.Access, name); refusal != nil {
			a.refuse(refusal)
			return
		}
		body = llm.ModelEntry(a.dialect, name)
	}
	a.send(a.out.immediate(http.StatusOK, body, wire.RetryNo))
	a.done = true
}

func (a *attempt) onRequestBody() {
	body, refusal := llm.ParseRequest(a.in.content)
	if refusal == nil {
		refusal = a.choose(&body)
	}
	if refusal != nil {
		a.refuse(refusal)
		return
	}
	a.dispatch(&body)
	if a.pick.FirstTokenTimeout > 0 {
		a.deadline = a.after(a.pick.FirstTokenTimeout, a.onFirstTokenDeadline)
	}
}

func (a *attempt) choose(body *llm.Request) (refusal *llm.Error) {
	req := &a.request
	if req.Model, refusal = a.table.ModelFor(req.Access, body.Model); refusal != nil {
		return refusal
	}
	if a.head.elapsed >= req.Model.Timeouts.Total {
		return req.TimedOut()
	}
	a.modelName = body.Model
	req.Stream, req.PromptTokens = body.Stream && req.Endpoint.Streams(), body.EstimatedTokens()
	a.pick, refusal = a.service.router.Pick(req)
	return refusal
}

// dispatch sends the attempt to the pick, with that backend's path and model name.
func (a *attempt) dispatch(body *llm.Request) {
	req, target := &a.request, a.pick.Target
	prepared := &a.table.prepared[target.Index]
	splice := body.Splice(req.Endpoint, prepared.quotedModel, a.pick.AskUsage)
	a.askedUsage = splice.AsksForUsage

	out := &a.out
	if splice.Changed() {
		out.reset(splice.Len()).answer(requestBody).replaceBody(&splice)
	} else {
		out.reset(0).answer(requestBody)
	}
	out.header(wire.ClusterHeader, target.Backend.Cluster)
	if target.Backend.BasePath != llm.BasePath {
		out.header(":path", target.Backend.BasePath+req.Endpoint.Suffix()+a.head.query)
	}
	// Zero would mean no timeout.
	remaining := max((req.Model.Timeouts.Total - a.head.elapsed).Milliseconds(), 1)
	out.header(wire.TimeoutHeader, strconv.FormatInt(remaining, 10))
	out.number(fieldClearRouteCache, 1)
	if req.Stream {
		out.header(wire.IdleHeader, wire.IdleValue(req.Model.Silence()))
		out.ticket(prepared.ticket, streamTickets[req.Endpoint][a.askedUsage])
	} else {
		out.ticket(prepared.ticket, settledHere)
	}
	a.send(out)
}
