// Chooses which targets get a row, so that the page costs about the same with 1,000 of them as with ten.

/** @import { Target } from "../answers.js" */
import { sum } from "./format.js";

/**
 * @typedef {object} Lane
 * @property {string} key
 * @property {Target | undefined} target is missing from the lane that stands for all the others
 * @property {number} rate
 * @property {number} share
 * @property {string} colour
 */

export const othersKey = "others";
const colours = 10;
// A target keeps its row until another is this much busier, or rows would change places every second.
const incumbency = 1.5;

/** @type {Map<string, number>} */
let colourOf = new Map();

/** @param {Target} target */
export const keyOf = (target) => `${target.model}\n${target.backend}\n${target.backend_model ?? ""}`;

/** @param {Target} target */
export const isDown = (target) => target.condition === "dead" || target.condition === "paused";

/**
 * Takes the busiest, and gives up to half of the room to those in trouble. They stay in the config's order.
 * @param {Target[]} targets
 * @param {number} room
 */
function mostTelling(targets, room) {
  if (targets.length <= room) return targets;
  const ranked = targets
    .map((target) => ({ target, rank: (target.requests_per_second + 1e-6) * (colourOf.has(keyOf(target)) ? incumbency : 1) }))
    .sort((a, b) => b.rank - a.rank)
    .map(({ target }) => target);
  const troubled = [...ranked.filter(isDown), ...ranked.filter((target) => target.condition === "degraded")];
  const chosen = new Set([...new Set([...troubled.slice(0, room / 2), ...ranked])].slice(0, room));
  return targets.filter((target) => chosen.has(target));
}

/**
 * A target keeps its colour for as long as it is shown, and a new one takes the least used.
 * @param {string[]} keys
 */
function assignColours(keys) {
  const before = colourOf;
  const uses = Array.from({ length: colours }, (_, colour) => keys.filter((key) => before.get(key) === colour).length);
  colourOf = new Map();
  for (const key of keys) {
    const colour = before.get(key) ?? uses.indexOf(Math.min(...uses));
    if (!before.has(key)) uses[colour] = (uses[colour] ?? 0) + 1;
    colourOf.set(key, colour);
  }
}

/**
 * @param {Target[]} targets are all that the shares are taken of
 * @param {Target[]} wanted are those that may have a row
 * @param {number} room
 * @returns {Lane[]}
 */
export function chooseLanes(targets, wanted, room) {
  const total = sum(targets, (target) => target.requests_per_second);
  const chosen = new Set(mostTelling(wanted, room));
  assignColours([...chosen].map(keyOf));
  /** @type {(key: string, rate: number, target?: Target) => Lane} */
  const lane = (key, rate, target) => ({ key, rate, target, share: total && rate / total, colour: `colour-${colourOf.get(key) ?? "none"}` });
  const lanes = [...chosen].map((target) => lane(keyOf(target), target.requests_per_second, target));
  const others = targets.filter((target) => !chosen.has(target));
  if (lanes.length > 0 && others.length > 0) lanes.push(lane(othersKey, sum(others, (target) => target.requests_per_second)));
  return lanes;
}
