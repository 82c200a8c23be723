package xds

import (
	"errors"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
)

// errRejected marks an edit that was rolled back for an Envoy's sake.
var errRejected = errors.New("rejected it")

// heldClusters follows which clusters an Envoy has. When it rejects an update, it still takes the clusters that
// it can use, names the others, and keeps any earlier version of those.
type heldClusters struct {
	sent []string
	has  map[string]bool
	// missing are those of which the Envoy has taken no version.
	missing []string
}

func (h *heldClusters) noteSent(response *discoveryv3.DiscoveryResponse) {
	h.sent = nil
	for _, resource := range response.GetResources() {
		h.sent = append(h.sent, must(resource.UnmarshalNew()).(*clusterv3.Cluster).GetName())
	}
}

// noteAnswer returns the clusters that the rejection, if any, names.
func (h *heldClusters) noteAnswer(rejection string) (refused []string) {
	had := h.has
	h.has, h.missing = make(map[string]bool, len(h.sent)), nil
	for _, name := range h.sent {
		named := strings.Contains(rejection, name)
		if named {
			refused = append(refused, name)
		}
		if h.has[name] = had[name] || !named; !h.has[name] {
			h.missing = append(h.missing, name)
		}
	}
	return refused
}

// reasonIn drops the copy of the resource that Envoy puts into a validation error, since it may hold a key.
func reasonIn(message string) string {
	const validationFailed = "Proto constraint validation failed"
	if _, cause, quotesResource := strings.Cut(message, validationFailed); quotesResource {
		cause, _, _ = strings.Cut(cause, "): ")
		return validationFailed + strings.TrimSuffix(cause, ")") + ")"
	}
	if message = strings.TrimSpace(message); message == "" {
		return "no reason given"
	}
	return message
}
