# The schemas under components are made from the Go types: go test ./internal/gateway -update
openapi: 3.1.0
info:
  title: Tradewind admin API
  version: "1"
  description: >-
    Served by `tradewind run` and by each `tradewind xds`. A release may add calls and fields under /v1/, and changes
    the prefix for anything else. operations.md explains the figures.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:9090
security:
  - token: []
  - {}
paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: How every target and every part stands
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StatusStatus"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/events:
    get:
      operationId: listEvents
      summary: What this replica has seen change since it started
      parameters:
        - {name: after, in: query, description: "Only the events after this sequence", schema: {type: integer, minimum: 0}}
        - {name: since, in: query, description: "A length such as 10m, a UTC date or an instant", schema: {type: string}}
        - {name: limit, in: query, description: "Only this many of the newest", schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventsPage"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/explain:
    get:
      operationId: explain
      summary: Have an extproc rehearse a request
      parameters:
        - {name: model, in: query, required: true, description: "The name that a client would send", schema: {type: string}}
        - {name: tenant, in: query, description: "Needed if the config has tenants", schema: {type: string}}
        - {name: scope, in: query, description: "The x-tradewind-scope header", schema: {type: string}}
        - {name: priority, in: query, description: "The x-tradewind-priority header", schema: {type: string}}
        - {name: endpoint, in: query, description: "As the config names it", schema: {type: string, default: chat}}
        - {name: stream, in: query, description: "Whether the client asks for a stream", schema: {type: boolean, default: true}}
        - {name: needs, in: query, description: "Any of vision, audio, tools and json_schema, with commas between", schema: {type: string}}
        - {name: input_tokens, in: query, description: "The size of the prompt", schema: {type: integer, minimum: 0, default: 1000}}
        - {name: output_tokens, in: query, description: "In place of the model's usual length", schema: {type: integer, minimum: 0}}
        - {name: region, in: query, description: "The gateway's region", schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/InquiryExplained"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/why:
    get:
      operationId: why
      summary: Each attempt of a recent request
      parameters:
        - {name: id, in: query, required: true, description: "The reply's x-request-id", schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/InquiryStory"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/cost:
    get:
      operationId: getCost
      summary: Spend in groups
      parameters:
        - {name: by, in: query, description: "What to group by, with commas between", schema: {type: string}}
        - {name: since, in: query, description: "A length such as 24h or 30d, a UTC date or an instant", schema: {type: string, default: 24h}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SpendReport"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/budgets:
    get:
      operationId: listBudgets
      summary: Each budget and what is spent of it
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StatusBudgets"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/disable:
    post:
      operationId: disable
      summary: Take a backend out of service at once
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesDisableOrder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/drain:
    post:
      operationId: drain
      summary: Move a backend's traffic off it
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesDrainOrder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/enable:
    post:
      operationId: enable
      summary: End a backend's disable and its drain
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesEnableOrder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/weight:
    post:
      operationId: setWeight
      summary: Set or reset a backend's weight
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesWeightOrder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OverridesReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/canary:
    get:
      operationId: listCanaries
      summary: Each model's latest canary
      parameters:
        - {name: model, in: query, description: "Only this model's", schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CanaryReport"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/canary/start:
    post:
      operationId: startCanary
      summary: Try a policy on a share of a model's traffic
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CanaryStartOrder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CanaryReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/canary/abort:
    post:
      operationId: abortCanary
      summary: Stop a canary, or withdraw the policy that it left
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CanaryAbortOrder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CanaryReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/plan:
    get:
      operationId: getPlan
      summary: Each deployment's replicas, by pool
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FleetReport"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/plan/forget:
    post:
      operationId: forgetShard
      summary: Give up a shard's replicas without stopping them
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FleetForgetting"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FleetReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/endpoints:
    get:
      operationId: listEndpoints
      summary: The replicas that were registered in manual pools
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FleetEndpoints"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/endpoints/register:
    post:
      operationId: registerEndpoint
      summary: Add a replica to a manual pool
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FleetEndpoint"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FleetReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/endpoints/remove:
    post:
      operationId: removeEndpoint
      summary: Remove a registered replica
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FleetRemoval"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FleetReceipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/demo:
    get:
      operationId: listSwitches
      summary: The demo's switches; only `tradewind demo` has this call
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DemoSwitches"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: flipSwitch
      summary: Set one of the demo's switches
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DemoSwitch"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DemoSwitches"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process is ready to serve; an extproc has it too
      security: []
      responses:
        "200": {description: Ready, content: {application/json: {schema: {type: object, properties: {status: {const: ok}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus; an extproc has them too
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "admin.token. With none set, only loopback is served"}
  responses:
    Refusal:
      description: The call failed; operations.md lists the statuses
      content: {application/json: {schema: {$ref: "#/components/schemas/AdminRefusal"}}}
  schemas:
    AdminRefusal:
      properties:
        "error": {"type":"string"}
      type: "object"
      required: ["error"]
    CanaryAbortOrder:
      properties:
        "model": {"type":"string"}
      additionalProperties: false
      type: "object"
    CanaryComparison:
      properties:
        "old": {"$ref":"#/components/schemas/CanaryFigures"}
        "new": {"$ref":"#/components/schemas/CanaryFigures"}
      type: "object"
      required: ["old","new"]
    CanaryFigures:
      properties:
        "requests": {"type":"integer"}
        "errors": {"type":"integer"}
        "usd_per_1000": {"type":"number"}
        "first_token_p95_seconds": {"type":"number"}
        "plain_reply_p95_seconds": {"type":"number"}
      type: "object"
      required: ["requests","errors","usd_per_1000","first_token_p95_seconds","plain_reply_p95_seconds"]
    CanaryReceipt:
      properties:
        "canary": {"$ref":"#/components/schemas/CanaryStatus"}
        "warning": {"type":"string"}
      type: "object"
      required: ["canary"]
    CanaryReport:
      properties:
        "canaries": {"items":{"$ref":"#/components/schemas/CanaryStatus"},"type":"array"}
        "blind": {"type":"string"}
      type: "object"
      required: ["canaries"]
    CanaryStartOrder:
      properties:
        "model": {"type":"string"}
        "strategy": {"type":"string"}
        "tuning": {"additionalProperties":{"type":"number"},"type":"object"}
        "steps": {"items":{"type":"number"},"type":"array"}
        "step_seconds": {"type":"number"}
        "min_requests": {"type":"integer"}
      additionalProperties: false
      type: "object"
      required: ["model"]
    CanaryStatus:
      properties:
        "id": {"type":"integer"}
        "model": {"type":"string"}
        "configured": {"$ref":"#/components/schemas/RoutingPolicy"}
        "old": {"$ref":"#/components/schemas/RoutingPolicy"}
        "new": {"$ref":"#/components/schemas/RoutingPolicy"}
        "steps": {"items":{"type":"number"},"type":"array"}
        "step_seconds": {"type":"number"}
        "min_requests": {"type":"integer"}
        "state": {"type":"string"}
        "reason": {"type":"string"}
        "step": {"type":"integer"}
        "since": {"type":"string","format":"date-time"}
        "figures": {"$ref":"#/components/schemas/CanaryComparison"}
        "awaits": {"type":"string"}
        "config_lines": {"type":"string"}
      type: "object"
      required: ["id","model","configured","old","new","steps","step_seconds","min_requests","state","step","since"]
    DemoSwitch:
      properties:
        "place": {"type":"string"}
        "name": {"type":"string"}
        "on": {"type":"boolean"}
      type: "object"
      required: ["place","name","on"]
    DemoSwitches:
      properties:
        "switches": {"items":{"$ref":"#/components/schemas/DemoSwitch"},"type":"array"}
      type: "object"
      required: ["switches"]
    EventsEvent:
      properties:
        "sequence": {"type":"integer"}
        "time": {"type":"string","format":"date-time"}
        "kind": {"type":"string"}
        "warning": {"type":"boolean"}
        "model": {"type":"string"}
        "backend": {"type":"string"}
        "message": {"type":"string"}
      type: "object"
      required: ["sequence","time","kind","warning","message"]
    EventsPage:
      properties:
        "log": {"type":"string"}
        "events": {"items":{"$ref":"#/components/schemas/EventsEvent"},"type":"array"}
        "last": {"type":"integer"}
        "missed": {"type":"integer"}
      type: "object"
      required: ["log","events","last"]
    FleetDeploymentReport:
      properties:
        "name": {"type":"string"}
        "wanted": {"type":"integer"}
        "planned": {"type":"integer"}
        "starting": {"type":"integer"}
        "ready": {"type":"integer"}
        "failing": {"type":"integer"}
        "draining": {"type":"integer"}
        "hourly_price": {"type":"number"}
        "shortfall": {"$ref":"#/components/schemas/PlacementShortfall"}
        "shards": {"items":{"$ref":"#/components/schemas/FleetShardReport"},"type":"array"}
      type: "object"
      required: ["name","wanted","planned","starting","ready","failing","draining","hourly_price","shards"]
    FleetEndpoint:
      properties:
        "deployment": {"type":"string"}
        "pool": {"type":"string"}
        "address": {"type":"string"}
      type: "object"
      required: ["deployment","pool","address"]
    FleetEndpoints:
      properties:
        "endpoints": {"items":{"$ref":"#/components/schemas/FleetEndpoint"},"type":"array"}
      type: "object"
      required: ["endpoints"]
    FleetForgetting:
      properties:
        "deployment": {"type":"string"}
        "pool": {"type":"string"}
      additionalProperties: false
      type: "object"
      required: ["deployment","pool"]
    FleetReceipt:
      properties:
        "warning": {"type":"string"}
      type: "object"
    FleetRemoval:
      properties:
        "address": {"type":"string"}
      additionalProperties: false
      type: "object"
      required: ["address"]
    FleetReplica:
      properties:
        "name": {"type":"string"}
        "phase": {"type":"string"}
        "since": {"type":"string","format":"date-time"}
        "address": {"type":"string"}
        "instance": {"type":"string"}
        "reason": {"type":"string"}
        "problem": {"type":"string"}
      type: "object"
      required: ["name","phase","since"]
    FleetReport:
      properties:
        "paused": {"type":"string"}
        "hourly_price": {"type":"number"}
        "deployments": {"items":{"$ref":"#/components/schemas/FleetDeploymentReport"},"type":"array"}
      type: "object"
      required: ["hourly_price","deployments"]
    FleetShardReport:
      properties:
        "pool": {"type":"string"}
        "region": {"type":"string"}
        "driver": {"type":"string"}
        "planned": {"type":"integer"}
        "starting": {"type":"integer"}
        "ready": {"type":"integer"}
        "failing": {"type":"integer"}
        "draining": {"type":"integer"}
        "hourly_price": {"type":"number"}
        "problem": {"type":"string"}
        "avoided": {"type":"string"}
        "avoided_until": {"type":"string","format":"date-time"}
        "replicas": {"items":{"$ref":"#/components/schemas/FleetReplica"},"type":"array"}
      type: "object"
      required: ["pool","region","driver","planned","starting","ready","failing","draining","hourly_price","replicas"]
    InquiryExplained:
      properties:
        "extproc": {"$ref":"#/components/schemas/InquiryExtproc"}
        "model": {"type":"string"}
        "strategy": {"type":"string"}
        "scope": {"type":"string"}
        "input_tokens": {"type":"number"}
        "output_tokens": {"type":"number"}
        "refusal": {"$ref":"#/components/schemas/RoutingRefused"}
        "waits": {"type":"boolean"}
        "picks": {"type":"integer"}
        "candidates": {"items":{"$ref":"#/components/schemas/RoutingCandidate"},"type":"array"}
      type: "object"
      required: ["extproc","input_tokens","output_tokens","picks","candidates"]
    InquiryExtproc:
      properties:
        "name": {"type":"string"}
        "region": {"type":"string"}
      type: "object"
      required: ["name","region"]
    InquiryStory:
      properties:
        "request_id": {"type":"string"}
        "attempts": {"items":{"$ref":"#/components/schemas/RecentAttempt"},"type":"array"}
        "asked": {"type":"integer"}
        "unheard": {"items":{"type":"string"},"type":"array"}
      type: "object"
      required: ["request_id","attempts","asked"]
    OverridesDisableOrder:
      properties:
        "backend": {"type":"string"}
        "for": {"type":"string"}
      additionalProperties: false
      type: "object"
      required: ["backend"]
    OverridesDrainOrder:
      properties:
        "backend": {"type":"string"}
        "rate": {"type":"number"}
      additionalProperties: false
      type: "object"
      required: ["backend"]
    OverridesEnableOrder:
      properties:
        "backend": {"type":"string"}
      additionalProperties: false
      type: "object"
      required: ["backend"]
    OverridesOverride:
      properties:
        "kind": {"type":"string"}
        "backend": {"type":"string"}
        "model": {"type":"string"}
        "since": {"type":"string","format":"date-time"}
        "until": {"type":"string","format":"date-time"}
        "drain": {"$ref":"#/components/schemas/RoutingDrain"}
        "weight": {"type":"integer"}
      type: "object"
      required: ["kind","backend","since"]
    OverridesReceipt:
      properties:
        "overrides": {"items":{"$ref":"#/components/schemas/OverridesOverride"},"type":"array"}
        "warnings": {"items":{"type":"string"},"type":"array"}
      type: "object"
      required: ["overrides","warnings"]
    OverridesWeightOrder:
      properties:
        "backend": {"type":"string"}
        "model": {"type":"string"}
        "weight": {"type":"integer"}
        "reset": {"type":"boolean"}
      additionalProperties: false
      type: "object"
      required: ["backend"]
    PlacementChange:
      properties:
        "limit": {"type":"string"}
        "subject": {"type":"string"}
        "value": {"type":"number"}
      type: "object"
      required: ["limit","value"]
    PlacementShortfall:
      properties:
        "code": {"type":"string"}
        "deployment": {"type":"string"}
        "wanted": {"type":"integer"}
        "placed": {"type":"integer"}
        "limit": {"type":"string"}
        "reason": {"type":"string"}
        "fix": {"type":"string"}
        "changes": {"items":{"$ref":"#/components/schemas/PlacementChange"},"type":"array"}
      type: "object"
      required: ["code","deployment","wanted","placed","limit","reason","fix","changes"]
    RecentAttempt:
      properties:
        "number": {"type":"integer"}
        "started": {"type":"string","format":"date-time"}
        "tenant": {"type":"string"}
        "model": {"type":"string"}
        "backend": {"type":"string"}
        "endpoint": {"type":"string"}
        "stream": {"type":"boolean"}
        "unpicked": {"type":"boolean"}
        "pick": {"$ref":"#/components/schemas/RecentPick"}
        "end": {"$ref":"#/components/schemas/RecentEnd"}
        "refusal": {"$ref":"#/components/schemas/RoutingRefused"}
      type: "object"
      required: ["started","stream"]
    RecentEnd:
      properties:
        "extproc": {"type":"string"}
        "outcome": {"type":"string"}
        "status": {"type":"integer"}
        "detail": {"type":"string"}
        "first_token_seconds": {"type":"number"}
        "total_seconds": {"type":"number"}
        "input_tokens": {"type":"integer"}
        "cached_tokens": {"type":"integer"}
        "output_tokens": {"type":"integer"}
        "cost_usd": {"type":"number"}
        "estimated": {"type":"boolean"}
      type: "object"
      required: ["extproc","outcome","total_seconds","input_tokens","cached_tokens","output_tokens","cost_usd"]
    RecentPick:
      properties:
        "extproc": {"type":"string"}
        "strategy": {"type":"string"}
        "among": {"type":"integer"}
        "last_resort": {"type":"boolean"}
        "in_flight": {"type":"integer"}
        "queued_seconds": {"type":"number"}
        "forecast_seconds": {"type":"number"}
      type: "object"
      required: ["extproc","strategy","among","in_flight","queued_seconds"]
    RoutingCandidate:
      properties:
        "model": {"type":"string"}
        "backend": {"type":"string"}
        "backend_model": {"type":"string"}
        "chance": {"type":"number"}
        "cost_usd": {"type":"number"}
        "first_token_seconds": {"type":"number"}
        "success": {"type":"number"}
        "in_flight": {"type":"integer"}
        "score": {"type":"number"}
        "excluded": {"type":"boolean"}
        "reason": {"type":"string"}
      type: "object"
      required: ["model","backend","chance","cost_usd","success","in_flight","excluded"]
    RoutingDrain:
      properties:
        "id": {"type":"integer"}
        "rate": {"type":"number"}
        "moved": {"type":"number"}
      type: "object"
      required: ["id","rate","moved"]
    RoutingPolicy:
      properties:
        "strategy": {"type":"string"}
        "tuning": {"$ref":"#/components/schemas/RoutingTuning"}
      type: "object"
      required: ["strategy","tuning"]
    RoutingRefused:
      properties:
        "status": {"type":"integer"}
        "code": {"type":"string"}
        "message": {"type":"string"}
      type: "object"
      required: ["status","code"]
    RoutingTuning:
      properties:
        "price": {"type":"number"}
        "latency": {"type":"number"}
        "reliability": {"type":"number"}
        "min_availability": {"type":"number"}
        "allowed_misses": {"type":"number"}
      type: "object"
      required: ["price","latency","reliability","min_availability","allowed_misses"]
    SpendReport:
      properties:
        "since": {"type":"string","format":"date-time"}
        "by": {"items":{"type":"string"},"type":"array"}
        "rows": {"items":{"$ref":"#/components/schemas/SpendRow"},"type":"array"}
        "total": {"$ref":"#/components/schemas/SpendRow"}
        "warning": {"type":"string"}
      type: "object"
      required: ["since","by","rows","total"]
    SpendRow:
      properties:
        "group": {"additionalProperties":{"type":"string"},"type":"object"}
        "attempts": {"type":"integer"}
        "estimated_attempts": {"type":"integer"}
        "input_tokens": {"type":"integer"}
        "cached_tokens": {"type":"integer"}
        "cache_write_tokens": {"type":"integer"}
        "output_tokens": {"type":"integer"}
        "usd": {"type":"number"}
        "estimated_usd": {"type":"number"}
      type: "object"
      required: ["attempts","estimated_attempts","input_tokens","cached_tokens","cache_write_tokens","output_tokens","usd","estimated_usd"]
    StatusBudget:
      properties:
        "kind": {"type":"string"}
        "name": {"type":"string"}
        "usd": {"type":"number"}
        "spent_usd": {"type":"number"}
        "per": {"type":"string"}
        "start": {"type":"string","format":"date-time"}
        "end": {"type":"string","format":"date-time"}
        "capped": {"type":"boolean"}
      type: "object"
      required: ["kind","name","usd","spent_usd","per","start","end","capped"]
    StatusBudgets:
      properties:
        "budgets": {"items":{"$ref":"#/components/schemas/StatusBudget"},"type":"array"}
      type: "object"
      required: ["budgets"]
    StatusExtproc:
      properties:
        "name": {"type":"string"}
        "region": {"type":"string"}
        "age_seconds": {"type":"number"}
        "silent": {"type":"boolean"}
        "connected": {"type":"boolean"}
      type: "object"
      required: ["name","region","age_seconds","silent","connected"]
    StatusPrice:
      properties:
        "input": {"type":"number"}
        "output": {"type":"number"}
      type: "object"
      required: ["input","output"]
    StatusProbe:
      properties:
        "age_seconds": {"type":"number"}
        "problem": {"type":"string"}
      type: "object"
      required: ["age_seconds"]
    StatusQueue:
      properties:
        "age_seconds": {"type":"number"}
        "waiting": {"type":"integer"}
        "running": {"type":"integer"}
      type: "object"
      required: ["age_seconds","waiting","running"]
    StatusRedis:
      properties:
        "configured": {"type":"boolean"}
        "reachable": {"type":"boolean"}
        "error": {"type":"string"}
      type: "object"
      required: ["configured","reachable"]
    StatusStatus:
      properties:
        "region": {"type":"string"}
        "blind": {"type":"string"}
        "redis": {"$ref":"#/components/schemas/StatusRedis"}
        "extprocs": {"items":{"$ref":"#/components/schemas/StatusExtproc"},"type":"array"}
        "unreported_extprocs": {"items":{"$ref":"#/components/schemas/InquiryExtproc"},"type":"array"}
        "targets": {"items":{"$ref":"#/components/schemas/StatusTarget"},"type":"array"}
        "overrides": {"items":{"$ref":"#/components/schemas/OverridesOverride"},"type":"array"}
        "config_error": {"type":"string"}
        "envoys": {"items":{"$ref":"#/components/schemas/XdsNodeStatus"},"type":"array"}
        "config_edited": {"type":"string","format":"date-time"}
      type: "object"
      required: ["region","redis","extprocs","targets","overrides","envoys"]
    StatusTarget:
      properties:
        "model": {"type":"string"}
        "backend": {"type":"string"}
        "backend_model": {"type":"string"}
        "condition": {"type":"string"}
        "reason": {"type":"string"}
        "remaining_seconds": {"type":"number"}
        "weight": {"type":"integer"}
        "in_flight": {"type":"integer"}
        "limit": {"type":"integer"}
        "first_token_seconds": {"type":"number"}
        "token_seconds": {"type":"number"}
        "success": {"type":"number"}
        "samples": {"type":"integer"}
        "share": {"type":"number"}
        "moved": {"type":"number"}
        "probe": {"$ref":"#/components/schemas/StatusProbe"}
        "queue": {"$ref":"#/components/schemas/StatusQueue"}
        "strategy": {"type":"string"}
        "slo_first_token_seconds": {"type":"number"}
        "region": {"type":"string"}
        "scope": {"type":"string"}
        "deployment": {"type":"string"}
        "pool": {"type":"string"}
        "replicas": {"type":"integer"}
        "price": {"$ref":"#/components/schemas/StatusPrice"}
        "requests_per_second": {"type":"number"}
        "traffic_share": {"type":"number"}
        "planned_share": {"type":"number"}
      type: "object"
      required: ["model","backend","condition","weight","in_flight","success","samples","share","moved","strategy","scope","price","requests_per_second","traffic_share"]
    XdsNodeStatus:
      properties:
        "id": {"type":"string"}
        "address": {"type":"string"}
        "region": {"type":"string"}
        "version": {"type":"string"}
        "accepted": {"additionalProperties":{"type":"string"},"type":"object"}
        "rejected": {"additionalProperties":{"type":"string"},"type":"object"}
      type: "object"
      required: ["id","address","region","version","accepted"]
