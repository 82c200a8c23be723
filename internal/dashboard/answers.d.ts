// The fields of the admin API's answers that the page reads.

export interface Answers {
  status: Status;
  events: EventPage;
  cost: Cost;
  budgets: { budgets: Budget[] };
  plan: Plan;
  demo: { switches: Switch[] };
}

export interface Status {
  region: string;
  blind?: string;
  config_error?: string;
  redis: { configured: boolean; reachable: boolean; error?: string };
  extprocs: { silent: boolean }[];
  unreported_extprocs?: unknown[];
  envoys: { id: string; rejected?: Record<string, string> }[] | null;
  targets: Target[];
}

export interface Target {
  model: string;
  backend: string;
  backend_model?: string;
  condition: string;
  reason?: string;
  remaining_seconds?: number;
  in_flight: number;
  limit?: number;
  first_token_seconds?: number;
  slo_first_token_seconds?: number;
  success: number;
  samples: number;
  share: number;
  region?: string;
  pool?: string;
  replicas?: number;
  price: { input: number; output: number };
  requests_per_second: number;
}

export interface EventPage {
  log: string;
  last: number;
  events: { time: string; kind: string; warning: boolean; message: string }[];
}

export interface Cost {
  rows: { group: { backend: string }; usd: number }[];
  total: { usd: number; attempts: number };
  warning?: string;
}

export interface Budget {
  kind: string;
  name: string;
  usd: number;
  spent_usd: number;
  per: string;
  start: string;
  end: string;
  capped: boolean;
}

export interface Plan {
  paused?: string;
  hourly_price: number;
  deployments: Deployment[];
}

export interface Deployment {
  name: string;
  wanted: number;
  ready: number;
  shortfall?: { wanted: number; placed: number; reason: string; fix: string };
  shards: Shard[];
}

export interface Shard {
  pool: string;
  region: string;
  planned: number;
  starting: number;
  ready: number;
  failing: number;
  draining: number;
  hourly_price: number;
  problem?: string;
  avoided?: string;
}

export interface Switch {
  /** A backend or a pool. */
  place: string;
  name: "break" | "slow" | "reprice" | "lose";
  on: boolean;
}
