package xds

import (
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// allowedSet is the targets that may serve some of a model's endpoints.
type allowedSet struct {
	endpoints llm.EndpointSet
	example   llm.Endpoint
	targets   []*routing.Target
}

func allowedSets(access routing.Access, model *routing.Model) (sets []allowedSet) {
	for endpoint := range llm.NumEndpoints {
		targets := slices.DeleteFunc(slices.Clone(model.Targets), func(t *routing.Target) bool { return !access.Allows(t, endpoint) })
		at := slices.IndexFunc(sets, func(set allowedSet) bool {
			return slices.Equal(set.targets, targets) &&
				(len(targets) > 0 || access.Constraints(model, endpoint) == access.Constraints(model, set.example))
		})
		if at < 0 {
			at, sets = len(sets), append(sets, allowedSet{example: endpoint, targets: targets})
		}
		sets[at].endpoints = sets[at].endpoints.With(endpoint)
	}
	return sets
}

// modelRoutes are one model's fallback routes within one access.
func modelRoutes(access routing.Access, model *routing.Model, name []*matcherv3.MetadataMatcher) (routes []*routev3.Route) {
	for _, set := range allowedSets(access, model) {
		if len(set.targets) == 0 {
			routes = append(routes, refuse(postTo(set.endpoints, name), access.NoBackend(model, set.example)))
			continue
		}
		// A second draw could hit the same dead backend, so a later attempt takes the first target not yet tried.
		for _, target := range set.targets {
			if len(set.targets) > 1 {
				untried := headerIsNot(wire.TriedHeader, contains(target.ID))
				routes = append(routes, weightedRoute(postTo(set.endpoints, name, untried), model, []*routing.Target{target}))
			}
		}
		routes = append(routes, weightedRoute(postTo(set.endpoints, name), model, firstChoices(model, set.targets)))
	}
	return routes
}

// firstChoices are the targets that a first attempt is drawn from.
func firstChoices(model *routing.Model, targets []*routing.Target) []*routing.Target {
	if model.Strategy == routing.Ordered {
		return targets[:1]
	}
	if weighted := slices.DeleteFunc(slices.Clone(targets), func(t *routing.Target) bool { return t.Weight == 0 }); len(weighted) > 0 {
		return weighted
	}
	return targets
}

func weightedRoute(match *routev3.RouteMatch, model *routing.Model, targets []*routing.Target) *routev3.Route {
	draw := &routev3.WeightedCluster{}
	for _, target := range targets {
		rename := map[string]any{"base_path": target.Backend.BasePath}
		if target.BackendModel != "" {
			rename["quoted_model"] = string(llm.Quote(target.BackendModel))
		}
		draw.Clusters = append(draw.Clusters, &routev3.WeightedCluster_ClusterWeight{
			Name: target.Backend.Cluster, Weight: wrapperspb.UInt32(uint32(max(target.Weight, 1))),
			TypedPerFilterConfig: map[string]*anypb.Any{renameFilter: pack(luaContext(rename))},
			ResponseHeadersToAdd: []*corev3.HeaderValueOption{setHeader(wire.TargetHeader, target.ID)},
		})
	}
	route := forward(match, &routev3.RouteAction{
		ClusterSpecifier:     &routev3.RouteAction_WeightedClusters{WeightedClusters: draw},
		HostRewriteSpecifier: backendsOwnHost,
		Timeout:              durationpb.New(model.Timeouts.Total),
	})
	route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{
		setHeader(wire.RetryHeader, verdictStamp),
		setHeader(wire.ModelHeader, "%DYNAMIC_METADATA("+wire.Namespace+":"+modelField+")%"),
	}
	return route
}
