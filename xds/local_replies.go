package xds

import (
	"net/http"
	"slices"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

// Envoy's format commands for what a mapper, which can't change, takes from the routes and clusters, which can.
const (
	routeCode      = "%METADATA(ROUTE:" + wire.Namespace + ":code)%"
	routeMaxBody   = "%METADATA(ROUTE:" + wire.Namespace + ":max_body)%"
	clusterBackend = "%METADATA(CLUSTER:" + wire.Namespace + ":backend)%"
	ticketTarget   = "%DYNAMIC_METADATA(" + wire.Namespace + ":" + wire.TicketTarget + ")%"
	localReplyBody = "%LOCAL_REPLY_BODY%"
	verdictStamp   = "%RESPONSE_CODE%%RESPONSE_FLAGS%"
)

// localError puts one kind of Envoy's own replies into the calling API's shape.
type localError struct {
	when *accesslogv3.AccessLogFilter
	// Code and Message are in Envoy's format syntax.
	llm.Error
	keepStatus bool
}

func reshape(when *accesslogv3.AccessLogFilter, status int, code, message string) localError {
	return localError{when: when, Status: status, Code: code, Message: message}
}

func frontErrors() []*hcmv3.ResponseMapper {
	// The router sheds a request with the only 503 that has no flag, and the HTTP/1 codec with the only 500.
	const shortOfMemory = "The gateway is short of memory for more requests, most likely from many large ones at once. Try again shortly."
	unavailable := statusIs(http.StatusServiceUnavailable)
	overloaded := func(when *accesslogv3.AccessLogFilter) []*hcmv3.ResponseMapper {
		return mappers([]*corev3.HeaderValueOption{setHeader("retry-after", "1")},
			[]localError{reshape(when, http.StatusServiceUnavailable, llm.CodeOverloaded, shortOfMemory)})
	}
	return slices.Concat(
		overloaded(flagged("OM")),
		mappers(nil, []localError{reshape(allOf(unavailable, flagged()), http.StatusServiceUnavailable, routeCode, localReplyBody)}),
		overloaded(anyOf(unavailable, statusIs(http.StatusInternalServerError))),
		callerErrors(),
	)
}

func callerErrors() []*hcmv3.ResponseMapper {
	return mappers(nil, append([]localError{
		reshape(statusIs(http.StatusUnauthorized), http.StatusUnauthorized, llm.CodeInvalidKey,
			"The API key is missing or unknown. Send your tenant's key as a bearer token or in x-api-key."),
		reshape(statusIs(http.StatusRequestEntityTooLarge), http.StatusRequestEntityTooLarge, llm.CodeTooLarge,
			"The request body is larger than the gateway's limit of "+routeMaxBody+" bytes."),
		reshape(allOf(statusIs(http.StatusForbidden), requestHas(headerPresent("upgrade"))), http.StatusUpgradeRequired,
			llm.CodeUnknownPath, "The gateway does not serve WebSocket. Use plain HTTP, with server-sent events for streams."),
	}, refusals()...))
}

// attemptErrors stamps its replies, because a reset while the headers are held skips the route's own stamp.
// It leaves alone what has no response flag, such as the extproc's replies.
func attemptErrors() []*hcmv3.ResponseMapper {
	return mappers([]*corev3.HeaderValueOption{setHeader(wire.RetryHeader, verdictStamp), setHeader(wire.TargetHeader, ticketTarget)},
		append(backendErrors(), reshape(flagged(), http.StatusServiceUnavailable, llm.CodeGateway, "The gateway failed: %RESPONSE_CODE_DETAILS%")))
}

func fallbackErrors() []*hcmv3.ResponseMapper {
	return mappers(nil, slices.Concat(backendErrors(), refusals()))
}

func backendErrors() []localError {
	backend := "Backend " + clusterBackend
	return []localError{
		reshape(flagged("UT"), http.StatusGatewayTimeout, llm.CodeTimeout, backend+" did not finish within the model's total timeout."),
		reshape(flagged("SI"), http.StatusGatewayTimeout, llm.CodeTimeout, backend+" sent nothing for longer than the model's idle timeout."),
		reshape(flagged("UF", "UH", "DF"), http.StatusServiceUnavailable, llm.CodeBackendFailed, backend+" could not be reached: "+localReplyBody),
		reshape(flagged("UC", "UR", "UPE", "LR"), http.StatusBadGateway, llm.CodeBackendFailed, backend+" broke off its reply: "+localReplyBody),
		reshape(flagged(wire.MissingClusterFlag), http.StatusServiceUnavailable, llm.CodeBackendFailed,
			"The backend's settings have not reached Envoy, or Envoy refused them."),
	}
}

// refusals shapes the routes made by refuse, and whatever else Envoy turns down.
func refusals() (errors []localError) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		errors = append(errors, reshape(statusIs(status), status, routeCode, localReplyBody))
	}
	for _, floor := range []int{http.StatusInternalServerError, http.StatusBadRequest} {
		rest := reshape(statusCompared(accesslogv3.ComparisonFilter_GE, floor), floor, routeCode, localReplyBody)
		rest.keepStatus = true
		errors = append(errors, rest)
	}
	return errors
}

// refuse is a route that answers with one of our errors.
func refuse(match *routev3.RouteMatch, refusal *llm.Error) *routev3.Route {
	route := respond(match, refusal.Status, refusal.Message)
	route.Metadata = metadataOf(map[string]any{"code": refusal.Code})
	return route
}

func respond(match *routev3.RouteMatch, status int, body string) *routev3.Route {
	return &routev3.Route{Match: match, Action: &routev3.Route_DirectResponse{
		DirectResponse: &routev3.DirectResponseAction{Status: uint32(status), Body: inline(body)},
	}}
}

func mappers(headers []*corev3.HeaderValueOption, errors []localError) (list []*hcmv3.ResponseMapper) {
	// The attempt stage sees the backend's path, so there only the end of it can be relied on.
	anthropic := anyOf(
		requestHas(headerIs(":path", regex(`[^?]*/messages(/count_tokens)?(\?.*)?`))),
		requestHas(headerIs(":path", prefix(llm.Messages.Path()))),
		allOf(requestHas(headerIs(":path", prefix(llm.ModelsPath))), requestHas(headerPresent(wire.AnthropicHeader))),
	)
	for _, e := range errors {
		mapper := func(when *accesslogv3.AccessLogFilter, dialect llm.Dialect) *hcmv3.ResponseMapper {
			m := &hcmv3.ResponseMapper{Filter: when, HeadersToAdd: headers, BodyFormatOverride: &corev3.SubstitutionFormatString{
				Format: &corev3.SubstitutionFormatString_JsonFormat{JsonFormat: must(structpb.NewStruct(e.Fields(dialect)))},
			}}
			if !e.keepStatus {
				m.StatusCode = wrapperspb.UInt32(uint32(e.Status))
			}
			return m
		}
		list = append(list, mapper(allOf(e.when, anthropic), llm.Anthropic), mapper(e.when, llm.OpenAI))
	}
	return list
}

// flagged matches any of the response flags, or any at all if none is given.
func flagged(flags ...string) *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_ResponseFlagFilter{
		ResponseFlagFilter: &accesslogv3.ResponseFlagFilter{Flags: flags},
	}}
}

func statusIs(status int) *accesslogv3.AccessLogFilter {
	return statusCompared(accesslogv3.ComparisonFilter_EQ, status)
}

func statusCompared(op accesslogv3.ComparisonFilter_Op, status int) *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_StatusCodeFilter{
		StatusCodeFilter: &accesslogv3.StatusCodeFilter{Comparison: &accesslogv3.ComparisonFilter{
			Op: op, Value: &corev3.RuntimeUInt32{DefaultValue: uint32(status), RuntimeKey: "tradewind.unused"},
		}},
	}}
}

func requestHas(header *routev3.HeaderMatcher) *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_HeaderFilter{
		HeaderFilter: &accesslogv3.HeaderFilter{Header: header},
	}}
}

func allOf(filters ...*accesslogv3.AccessLogFilter) *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_AndFilter{AndFilter: &accesslogv3.AndFilter{Filters: filters}}}
}

func anyOf(filters ...*accesslogv3.AccessLogFilter) *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_OrFilter{OrFilter: &accesslogv3.OrFilter{Filters: filters}}}
}
