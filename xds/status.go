package xds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	resourcev3 "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Status says whether the config on disk is the one in force, here and in each Envoy.
type Status struct {
	// ConfigError is why the latest edit was not applied.
	ConfigError string       `json:"config_error,omitempty"`
	Envoys      []NodeStatus `json:"envoys"`
	// Edited is when an edit was last applied, unless the config is the one that xds started with.
	Edited time.Time `json:"config_edited,omitzero"`
}

// NodeStatus is one connected Envoy. Its maps are keyed by kind of resource.
type NodeStatus struct {
	ID       string            `json:"id"`
	Address  string            `json:"address"`
	Region   string            `json:"region"`
	Version  string            `json:"version"`
	Accepted map[string]string `json:"accepted"`
	// Rejected has its reasons for refusing the config in force, or the edit that was rolled back.
	Rejected map[string]string `json:"rejected,omitempty"`
}

// Status describes the server now.
func (s *Server) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Envoys: []NodeStatus{}, Edited: s.edited}
	if s.reloadError != nil {
		status.ConfigError = s.reloadError.Error()
	}
	for _, n := range s.nodes {
		envoy := NodeStatus{
			ID: n.id, Address: n.address, Region: s.routed.regionOf(n.view.region), Version: n.envoyVersion,
			Accepted: map[string]string{}, Rejected: map[string]string{},
		}
		for kind, sub := range n.kinds {
			envoy.Accepted[kindName(kind)] = sub.acceptedVersion
			reason := sub.rejection
			if errors.Is(s.reloadError, errRejected) {
				reason = cmp.Or(sub.lastRejection, reason)
			}
			if reason != "" {
				envoy.Rejected[kindName(kind)] = reason
			}
		}
		status.Envoys = append(status.Envoys, envoy)
	}
	slices.SortFunc(status.Envoys, func(a, b NodeStatus) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Address, b.Address)) })
	return status
}

// AwaitEnvoy returns once an Envoy has taken its routes, or with the reason why it can't serve.
func (s *Server) AwaitEnvoy(ctx context.Context) error {
	var rejection error
	err := s.await(ctx, func() bool {
		for _, n := range s.nodes {
			for kind, sub := range n.kinds {
				if sub.rejection != "" && kind != resourcev3.ClusterType {
					rejection = fmt.Errorf("the config was rejected by Envoy: %s", sub.rejection)
					return true
				}
			}
			routes, listeners := n.kinds[resourcev3.RouteType], n.kinds[resourcev3.ListenerType]
			if routes != nil && routes.acceptedVersion != "" && listeners != nil && listeners.acceptedVersion != "" {
				return true
			}
		}
		return false
	})
	return cmp.Or(err, rejection)
}

func (s *Server) registerMetrics() {
	gauge := func(name, help string, read func(Status) int) {
		promauto.With(s.options.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help},
			func() float64 { return float64(read(s.Status())) })
	}
	gauge("tradewind_config_stale", "1 while the config on disk could not be applied.",
		func(status Status) int { return min(len(status.ConfigError), 1) })
	gauge("tradewind_envoys", "Connected Envoys.",
		func(status Status) int { return len(status.Envoys) })
	gauge("tradewind_envoys_rejecting", "Connected Envoys that reject part of the config on disk.", func(status Status) int {
		return len(slices.DeleteFunc(status.Envoys, func(n NodeStatus) bool { return len(n.Rejected) == 0 }))
	})
}
