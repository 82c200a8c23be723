package extproc

import (
	"encoding/base64"
	"strings"
	"time"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/canary"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/rpc"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

// accessLog settles the attempts whose end no extproc saw: streams, and failures of Envoy's own.
// An entry can reach any replica, so it must be enough by itself.
type accessLog struct {
	service *Service
	stream  *rpc.Stream
}

func (l accessLog) Receive(message *rpc.Buffer) {
	defer message.Recycle()
	var batch accesslogv3.StreamAccessLogsMessage
	if err := proto.Unmarshal(message.Bytes, &batch); err != nil {
		l.service.Log.Error("Envoy's access log can't be read, so some streams go unmetered", "error", err)
	}
	for _, entry := range batch.GetHttpLogs().GetLogEntry() {
		l.settle(entry)
	}
	if l.service.stopping.Load() {
		l.Stopping()
	}
}

func (accessLog) Ended() {}

// Stopping ends the stream, which Envoy never would.
func (l accessLog) Stopping() { l.stream.Finish() }

func (l accessLog) settle(entry *datav3.HTTPAccessLogEntry) {
	common, record := entry.GetCommonProperties(), l.service.record.Load()
	if record == nil || entry.GetResponse().GetResponseCodeDetails() == wire.OwnReplyDetails {
		return
	}
	ticket := ticketIn(common.GetMetadata())
	bill, known := billIn(ticket)
	picked := common.GetUpstreamCluster() != wire.FallbackCluster
	if !picked {
		l.service.metrics.fallbacks.Inc()
		bill, known = fallbackBill(entry, record)
	}
	if !known {
		return
	}
	pieces := keptBySieve(ticket)
	outcome := outcomeOf(entry, ticket, &bill, pieces)
	ending := endingOf(entry, ticket, &outcome)
	l.service.charge(new(trailOf(entry)), &bill, &ending, common.GetStartTime().AsTime(), common.GetDuration().AsDuration(), outcome.FirstToken)
	if mark := markIn(ticket); mark != 0 {
		outcome.OnTrial = mark.Arm() == canary.NewArm
		l.service.chargeArm(mark, &bill, &ending)
		l.countRequest(mark, entry, ticket, &outcome)
	}

	target := record.Targets()[ticket[wire.TicketTarget].GetStringValue()]
	if !picked || target == nil || common.GetResponseFlags().GetNoClusterFound() {
		return
	}
	if outcome.Endpoint == llm.Responses {
		for _, piece := range pieces {
			l.service.noteOrigin(outcome.Tenant, target, llm.EncryptedMarks(piece)...)
		}
	}
	l.service.router.Settle(target, &outcome)
	l.service.metrics.count(target, &outcome)
}

func keptBySieve(ticket map[string]*structpb.Value) (pieces [][]byte) {
	for _, kept := range ticket[wire.TicketKept].GetListValue().GetValues() {
		if piece, err := base64.StdEncoding.DecodeString(kept.GetStringValue()); err == nil {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

func outcomeOf(entry *datav3.HTTPAccessLogEntry, ticket map[string]*structpb.Value, bill *spend.Bill, pieces [][]byte) routing.Outcome {
	common, response := entry.GetCommonProperties(), entry.GetResponse()
	outcome := routing.Outcome{
		Endpoint:   bill.Endpoint,
		Started:    time.Now().Add(-common.GetDuration().AsDuration()),
		Tenant:     bill.Tenant,
		Estimated:  bill.Expected.Input,
		FirstToken: time.Duration(ticket[wire.TicketFirstToken].GetNumberValue() * float64(time.Second)),
		Streamed:   ticket[wire.TicketStream].GetBoolValue() || strings.HasPrefix(response.GetResponseHeaders()["content-type"], "text/event-stream"),
	}
	var failed bool
	outcome.Usage, failed = llm.JudgeSifted(outcome.Endpoint, pieces)
	finished, status := ticket[wire.TicketFinished].GetBoolValue(), int(response.GetResponseCode().GetValue())

	switch details := response.GetResponseCodeDetails(); {
	case finished && !failed:
		// SDKs hang up as soon as they have read the last event.
		outcome.Class = llm.Success
	case !failed && (strings.HasPrefix(details, "downstream_") || common.GetResponseFlags().GetDownstreamConnectionTermination()):
		outcome.Class = llm.ClientLeft
	case details == "via_upstream" && status/100 != 2:
		outcome.Class = llm.Classify(status, nil).Class
	case details == "via_upstream" && !outcome.Streamed && common.GetResponseFlags() == nil:
		// A plain reply that outlived its extproc, or had none.
		outcome.Class = llm.Success
	case outcome.FirstToken > 0:
		outcome.Class = llm.Cut
	default:
		outcome.Class = llm.Broken
	}
	return outcome
}
