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
