package config

import "path/filepath"

// configKind is the whole file. A section comes after those that it refers to.
var configKind = object("file",
	optional("fleet", "Keeps apart installations that share one Redis.",
		nameKind.orElse("default"), func(c *Config) *string { return &c.Fleet }),
	optional("regions", "The places where data is processed. Without this section, any region name may be used.",
		regionsKind, func(c *Config) *map[string]Region { return &c.Regions }),
	optional("gateway", "The endpoint that clients call.",
		gatewayKind, func(c *Config) *Gateway { return &c.Gateway }),
	optional("admin", "The operator's HTTP endpoint.",
		adminKind, func(c *Config) *Admin { return &c.Admin }),
	optional("redis", "The Redis URL. Without it, state stays in memory.",
		redisKind, func(c *Config) *Secret { return &c.Redis }),
	optional("state_dir", "The folder where xds keeps what must outlive Redis. A relative name starts from the config file's folder.",
		anyText("a folder's name").orElse("tradewind-state"), func(c *Config) *string { return &c.StateDir }),
	optional("egress", "How backends are reached. Its authorities add to the system's.",
		egressKind, func(c *Config) *Egress { return &c.Egress }),
	optional("backends", "The providers and inference servers by name. Needed unless there are deployments.",
		mapOf(plainNames, backendKind).notEmpty("add at least one backend"),
		func(c *Config) *map[string]Backend { return &c.Backends }),
	optional("pools", "The GPUs that deployments are placed on, by name.",
		poolsKind, func(c *Config) *map[string]Pool { return &c.Pools }),
	optional("deployments", "The model servers whose replicas are placed in pools, by name.",
		deploymentsKind, func(c *Config) *map[string]Deployment { return &c.Deployments }),
	optional("placement", "The planner's quota and weights.",
		placementKind, func(c *Config) *Placement { return &c.Placement }),
	optional("prices", "Price lists that override the targets' own prices.",
		pricesKind, func(c *Config) *Prices { return &c.Prices }),
	required("models", "The names or patterns that clients ask for, as in {\"*\": {targets: [{backend: local}]}}.",
		modelsKind, func(c *Config) *map[string]Model { return &c.Models }),
	optional("tenants", "The callers by name. Without this section, callers need no key and the gateway stays on loopback.",
		mapOf(plainNames, tenantKind).notEmpty("add a tenant, or remove the section to let any local caller in without a key"),
		func(c *Config) *map[string]Tenant { return &c.Tenants }),
).then(checkSomethingServes).then(checkEndpointDeployments).then(checkPriceFileUsed).then(checkGatewayAccess).then(checkListeners).then(func(v *value, c *Config) {
	if !filepath.IsAbs(c.StateDir) {
		c.StateDir = filepath.Join(v.folder, c.StateDir)
	}
})

// checkGatewayAccess keeps a gateway that spends the operator's keys from being open to a network.
func checkGatewayAccess(v *value, c *Config) {
	if v.has("tenants") {
		return
	}
	gateway := v.field("gateway")
	if listen := gateway.field("listen"); listen != nil && !c.Gateway.Listen.Addr().IsLoopback() {
		listen.failf("beyond loopback, anyone could spend your provider keys; add tenants with api_keys, or listen on 127.0.0.1")
	}
	if header := gateway.field("tenant_header"); header != nil {
		header.failf("there are no tenants for the header to name; add tenants, or remove tenant_header")
	}
}

func checkListeners(v *value, c *Config) {
	gatewayListen, adminListen := v.field("gateway").field("listen"), v.field("admin").field("listen")
	gateway, admin := c.Gateway.Listen, c.Admin.Listen
	if gatewayListen.isBroken() || adminListen.isBroken() || gateway.Port() != admin.Port() || admin.Port() == 0 {
		return
	}
	if gateway.Addr() == admin.Addr() || gateway.Addr().IsUnspecified() || admin.Addr().IsUnspecified() {
		written := adminListen
		if written == nil {
			written = gatewayListen
		}
		written.failf("gateway.listen and admin.listen both use port %d; change one", admin.Port())
	}
}
