package xds

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"tradewind/internal/config"
	"tradewind/internal/prices"
	"tradewind/internal/routing"
)

// BuildRecord derives the linked routing record of one gateway region. A deployment that cfg has no shards of has no replica ready.
func BuildRecord(cfg *config.Config, region string) *routing.Record {
	cfg = cfg.WithShards(nil)
	scopeOf := func(name string) routing.Scope { return cmp.Or(cfg.Regions[name].Scope, routing.Global) }
	record := &routing.Record{
		Fleet: cfg.Fleet, Region: region, Scope: scopeOf(region), Attempts: cfg.Gateway.Attempts,
		Backends: map[string]*routing.Backend{}, Models: map[string]*routing.Model{}, Tenants: map[string]*routing.Tenant{},
	}
	for name, backend := range cfg.Backends {
		digest := sha256.Sum256([]byte(backend.APIKey))
		record.Backends[name] = &routing.Backend{
			Cluster: clusterName(cfg, name), BasePath: backend.URL.EscapedPath(),
			Region: backend.Region, Scope: scopeOf(backend.Region), Compliance: cfg.Regions[backend.Region].Compliance,
			Endpoints: backend.Endpoints, StreamUsage: backend.StreamUsage, KeyVersion: binary.BigEndian.Uint16(digest[:]),
			Limits: backend.Limits,
		}
		if shard, routed := backend.Shard, record.Backends[name]; shard != nil {
			routed.Replicas = len(shard.Replicas)
			routed.Shard = &routing.Shard{Deployment: shard.Deployment, Pool: shard.Pool, RTT: cfg.RTT(region, backend.Region)}
		}
	}
	for name, model := range cfg.Models {
		routed := &routing.Model{Strategy: model.Strategy, Tuning: model.Tuning, SLO: model.SLO, Timeouts: model.Timeouts, Fallback: model.Fallback}
		routed.Budget = model.Budget
		for _, target := range nearestFirst(model.Targets, record) {
			routed.Targets = append(routed.Targets, &routing.Target{
				BackendName: target.Backend, BackendModel: target.Model, Weight: target.Weight,
				MaxConcurrency: target.MaxConcurrency, Context: target.Context, Lacks: target.Lacks,
			})
		}
		record.Models[name] = routed
	}
	for name, tenant := range cfg.Tenants {
		record.Tenants[name] = &routing.Tenant{
			Scope: tenant.Scope, Compliance: tenant.Compliance, Models: tenant.Models, AnyGateway: tenant.AnyGateway,
			Limits: tenant.Limits, Priority: tenant.Priority, Budget: tenant.Budget,
		}
	}
	record.Link()
	prices.Apply(record, cfg, nil)
	return record
}

// nearestFirst orders each deployment's shards by their distance from the gateway, and leaves the rest as listed.
func nearestFirst(listed []config.Target, record *routing.Record) []config.Target {
	targets := slices.Clone(listed)
	for start, end := 0, 0; start < len(targets); start = end {
		first := targets[start]
		end++
		for end < len(targets) && first.Deployment != "" && targets[end].Deployment == first.Deployment && targets[end].Model == first.Model {
			end++
		}
		slices.SortStableFunc(targets[start:end], func(a, b config.Target) int {
			return cmp.Compare(record.Backends[a.Backend].Shard.RTT, record.Backends[b.Backend].Shard.RTT)
		})
	}
	return targets
}
