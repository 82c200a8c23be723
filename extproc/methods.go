package extproc

import (
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc/health/grpc_health_v1"

	"tradewind/internal/rpc"
)

func (s *Service) newServer() *rpc.Server {
	return &rpc.Server{Authorize: s.Credentials.Authorize, Methods: map[string]rpc.Method{
		extprocv3.ExternalProcessor_Process_FullMethodName: {Open: s.newAttempt},
		accesslogv3.AccessLogService_StreamAccessLogs_FullMethodName: {
			Open: func(stream *rpc.Stream) rpc.Receiver { return accessLog{s, stream} },
		},
		grpc_health_v1.Health_Check_FullMethodName: {
			Open: func(stream *rpc.Stream) rpc.Receiver { return healthCheck{s, stream} }, Public: true,
		},
	}}
}

type healthCheck struct {
	service *Service
	stream  *rpc.Stream
}

func (h healthCheck) Receive(*rpc.Buffer) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if h.service.Healthy() && !h.service.leaving.Load() {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	var out outbound
	out.reset(0).number(fieldFirst, uint64(status))
	h.stream.Send(out.finish())
	h.stream.Finish()
}

func (healthCheck) Ended()    {}
func (healthCheck) Stopping() {}
