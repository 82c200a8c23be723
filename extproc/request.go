package extproc

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/recent"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// requestHead holds the request headers that routing reads. The listener forwards no others.
type requestHead struct {
	path, query             string
	isGet, isPost           bool
	tenant, scope, priority string
	session, tried, arrival string
	id                      recent.ID
	attempt                 int
	elapsed                 time.Duration
	contentLength           int64
	anthropic, coded        bool
	// received is set only with arrival.
	received time.Time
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
	case wire.RequestIDHeader:
		h.id = recent.IDOf(value)
	case wire.TenantHeader:
		h.tenant = string(value)
	case wire.ScopeHeader:
		// Two scopes make an invalid one, as they do on the fallback routes.
		if h.scope != "" {
			h.scope += ","
		}
		h.scope += string(value)
	case wire.PriorityHeader:
		h.priority = string(value)
	case wire.SessionHeader:
		h.session = string(value)
	case wire.TriedHeader:
		h.tried = string(value)
	case wire.ArrivalHeader:
		h.arrival, h.received = string(value), time.Now()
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
	if missingCluster || !a.record.Knows(head.tenant) {
		// Envoy's config and our record differ for the moment. With no pick, it routes by its own.
		a.done = true
		return
	}
	a.dialect = llm.DialectOf(head.path, head.anthropic)
	access, refusal := a.record.AccessOf(head.tenant, head.scope)
	endpoint, isInference := llm.EndpointAt(head.path)
	a.call.Owner, a.call.Request = a, routing.Request{
		Tenant: head.tenant, AskedScope: head.scope, AskedPriority: head.priority, Endpoint: endpoint,
		Attempt: head.attempt, Tried: tried, Elapsed: head.elapsed,
	}
	switch {
	case refusal != nil:
		a.refuse(refusal)
	case head.isGet && (head.path == llm.ModelsPath || strings.HasPrefix(head.path, llm.ModelsPath+"/")):
		a.listModels(access)
	case !isInference || !head.isPost:
		a.refuse(llm.ErrUnknownPath)
	case head.coded:
		a.refuse(llm.Errorf(http.StatusUnsupportedMediaType, llm.CodeInvalidBody, "The request body must not be compressed."))
	case a.in.endOfStream:
		a.refuse(llm.Errorf(http.StatusBadRequest, llm.CodeInvalidBody, "The request has no body."))
	default:
		a.admitBody()
	}
}

func (a *attempt) listModels(access routing.Access) {
	var body []byte
	if escaped := strings.TrimPrefix(a.head.path[len(llm.ModelsPath):], "/"); escaped == "" {
		body = llm.ModelList(a.dialect, a.record.ModelNames(access))
	} else {
		name, err := url.PathUnescape(escaped)
		if err != nil {
			a.refuse(llm.ErrUnknownPath)
			return
		}
		if _, refusal := a.record.ModelFor(access, name); refusal != nil {
			a.refuse(refusal)
			return
		}
		body = llm.ModelEntry(a.dialect, name)
	}
	a.send(a.out.immediate(http.StatusOK, body, wire.RetryNo))
	a.done = true
}
