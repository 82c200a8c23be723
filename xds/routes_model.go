package xds

import (
	"math"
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

// allowedSet is the targets that may serve some of a model's endpoints: its own, and then its fallback's.
type allowedSet struct {
	endpoints llm.EndpointSet
	targets   []*routing.Target
	// refusal is set when there are no targets.
	refusal llm.Error
}

func allowedSets(access routing.Access, model, fallback *routing.Model) (sets []allowedSet) {
	all := model.Targets
	if fallback != nil {
		all = slices.Concat(all, fallback.Targets)
	}
	for endpoint := range llm.NumEndpoints {
		if endpoint > 0 && !slices.ContainsFunc(all, func(t *routing.Target) bool { return t.Backend.Endpoints != llm.AllEndpoints }) {
			sets[0].endpoints = llm.AllEndpoints
			break
		}
		set := allowedSet{targets: slices.DeleteFunc(slices.Clone(all), func(t *routing.Target) bool { return !access.Allows(t, endpoint) })}
		if len(set.targets) == 0 {
			set.refusal = *(&routing.Request{Access: access, Model: model, Endpoint: endpoint}).NoBackend()
		}
		at := slices.IndexFunc(sets, func(other allowedSet) bool {
			return slices.Equal(other.targets, set.targets) && other.refusal == set.refusal
		})
		if at < 0 {
			at, sets = len(sets), append(sets, set)
		}
		sets[at].endpoints = sets[at].endpoints.With(endpoint)
	}
	return sets
}

// modelRoutes are one model's fallback routes within one scope and compliance.
func (b *builder) modelRoutes(access routing.Access, model *routing.Model) []*routev3.Route {
	name, fallback := named(model.Name), b.record.FallbackOf(model, access)
	if model.Budget.Caps() {
		return []*routev3.Route{refuseCapped(callTo(llm.AllEndpoints, name))}
	}
	alone := allowedSets(access, model, nil)
	if fallback == nil || fallback.Budget.Caps() {
		return b.setRoutes(alone, model, name)
	}
	barred := slices.Concat(name, fieldPresent(barredPrefix+model.Fallback))
	return append(b.setRoutes(alone, model, barred), b.setRoutes(allowedSets(access, model, fallback), model, name)...)
}

func (b *builder) setRoutes(sets []allowedSet, model *routing.Model, name []*matcherv3.MetadataMatcher) (routes []*routev3.Route) {
	for _, set := range sets {
		if len(set.targets) == 0 {
			routes = append(routes, refuse(callTo(set.endpoints, name), &set.refusal))
			continue
		}
		// A second draw could hit the same dead backend, so a later attempt takes the first target not yet tried.
		for _, target := range set.targets[:min(len(set.targets), b.record.Attempts)] {
			if len(set.targets) > 1 {
				untried := headerIsNot(wire.TriedHeader, contains(target.ID))
				routes = append(routes, weightedRoute(callTo(set.endpoints, name, untried), model, []*routing.Target{target}))
			}
		}
		routes = append(routes, weightedRoute(callTo(set.endpoints, name), model, firstChoices(model, set.targets)))
	}
	return routes
}

// firstChoices are the targets that a first attempt is drawn from. Each preference holds unless it would leave none.
func firstChoices(model *routing.Model, targets []*routing.Target) []*routing.Target {
	for _, passOver := range []func(*routing.Target) bool{
		func(t *routing.Target) bool { return t.Model != model },
		func(t *routing.Target) bool { return t.Backend.Drain != nil },
		// Envoy can't see what the request needs.
		func(t *routing.Target) bool { return len(t.Lacks) > 0 },
		func(t *routing.Target) bool { return t.Weight == 0 },
	} {
		if preferred := slices.DeleteFunc(slices.Clone(targets), passOver); len(preferred) > 0 {
			targets = preferred
		}
	}
	if model.Strategy == routing.Ordered {
		first := targets[0]
		return slices.DeleteFunc(slices.Clone(targets), func(t *routing.Target) bool {
			return t != first && (!t.IsSiblingOf(first) || t.Backend.Shard.RTT > first.Backend.Shard.RTT)
		})
	}
	return targets
}

// drawWeights splits a deployment's weight among its shards by their ready replicas, in whole numbers.
func drawWeights(targets []*routing.Target) (weights []uint32) {
	scale, sum := 1.0, 0.0
	for _, target := range targets {
		scale, sum = max(scale, float64(target.DeploymentReplicas)), sum+float64(max(target.Weight, 1))*target.Part()
	}
	scale = min(scale, math.MaxInt32/sum)
	for _, target := range targets {
		weights = append(weights, uint32(max(math.Round(scale*float64(max(target.Weight, 1))*target.Part()), 1)))
	}
	return weights
}

func weightedRoute(match *routev3.RouteMatch, model *routing.Model, targets []*routing.Target) *routev3.Route {
	draw, weights := &routev3.WeightedCluster{}, drawWeights(targets)
	for i, target := range targets {
		rename := map[string]any{"base_path": target.Backend.BasePath}
		if quoted := target.QuotedNameFor(model); quoted != nil {
			rename["quoted_model"] = string(quoted)
		}
		served := "%DYNAMIC_METADATA(" + wire.Namespace + ":" + modelField + ")%"
		if target.Model != model {
			served = literal(string(target.Model.Name))
		}
		draw.Clusters = append(draw.Clusters, &routev3.WeightedCluster_ClusterWeight{
			Name: target.Backend.Cluster, Weight: wrapperspb.UInt32(weights[i]),
			TypedPerFilterConfig: map[string]*anypb.Any{renameFilter: pack(luaContext(rename))},
			ResponseHeadersToAdd: []*corev3.HeaderValueOption{setHeader(wire.TargetHeader, target.ID), setHeader(wire.ModelHeader, served)},
		})
	}
	route := forward(match, &routev3.RouteAction{
		ClusterSpecifier:     &routev3.RouteAction_WeightedClusters{WeightedClusters: draw},
		HostRewriteSpecifier: backendsOwnHost,
		Timeout:              durationpb.New(model.Timeouts.Total),
	})
	route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{setHeader(wire.RetryHeader, verdictStamp)}
	return route
}
