/** @import { Deployment, Plan, Shard } from "../answers.js" */
import { byID, make, show } from "./dom.js";
import { count, dollars, sum } from "./format.js";

/** @typedef {Shard & {deployment: string}} Placed */

const shownShards = 100;
const shownShortfalls = 10;
const mostSquares = 32;
const phases = /** @type {const} */ (["ready", "starting", "failing", "draining"]);

/** @param {Shard} shard */
const isSettled = (shard) => shard.ready === shard.planned && !shard.failing && !shard.problem && !shard.avoided;

/** @param {Placed} shard */
function shardOf(shard) {
  const scale = Math.min(mostSquares / sum([...phases], (phase) => shard[phase]), 1);
  const squares = phases.flatMap((phase) => Array.from({ length: Math.ceil(shard[phase] * scale) || 0 }, () => make("i", phase)));
  const counts = phases.filter((phase) => shard[phase] > 0).map((phase) => `${count(shard[phase])} ${phase}`);
  const trouble = shard.problem || (shard.avoided && `Avoided: ${shard.avoided}`);
  return make("div", "shard",
    make("span", "", shard.deployment, make("span", "quiet", ` on ${shard.pool}`)),
    make("span", "replicas", ...squares),
    make("span", "", counts.join(", ") || (shard.planned > 0 ? `${count(shard.planned)} planned` : "none")),
    trouble ? make("p", "warn", trouble) : "",
  );
}

/** @param {Deployment} deployment */
function shortfallOf({ name, shortfall: short }) {
  return short ? [make("p", "notice", `${name} has a place for ${short.placed} of ${short.wanted} replicas: ${short.reason}. To fit, ${short.fix}.`)] : [];
}

/** @param {Plan} plan */
export function showPlan({ deployments, paused, hourly_price }) {
  const total = `${count(sum(deployments, (d) => d.ready))} of ${count(sum(deployments, (d) => d.wanted))} ready · ${dollars(hourly_price)}/h`;
  show(byID("plan-price"), deployments.length > 0 ? total : "");
  if (deployments.length === 0) {
    show(byID("plan"), make("p", "empty", "No GPU replicas are placed. Add ", make("code", "", "pools"), " and ", make("code", "", "deployments"), " to the config."));
    return;
  }
  const shards = deployments.flatMap((d) => d.shards.map((shard) => ({ ...shard, deployment: d.name })));
  const shown = new Set(shards.toSorted((a, b) => Number(isSettled(a)) - Number(isSettled(b))).slice(0, shownShards));
  const regions = [...Map.groupBy(shards, (shard) => shard.region)]
    .filter(([, within]) => within.some((shard) => shown.has(shard)))
    .sort(([a], [b]) => a.localeCompare(b));
  show(byID("plan"),
    paused ? make("p", "notice", `The plan is on hold: ${paused}`) : "",
    ...deployments.filter((d) => d.shortfall).slice(0, shownShortfalls).flatMap(shortfallOf),
    ...regions.map(([region, within]) => make("div", "region",
      make("div", "pair", make("strong", "", region), make("span", "quiet", `${dollars(sum(within, (shard) => shard.hourly_price))}/h`)),
      ...within.filter((shard) => shown.has(shard)).map(shardOf),
    )),
    shards.length > shown.size ? make("p", "quiet", `${count(shards.length - shown.size)} more shards are not shown.`) : "",
  );
}
