// The chart of recent traffic. It holds only what this tab has seen.

/** @import { Target } from "../answers.js" */
/** @import { Lane } from "./lanes.js" */
import { byID, find, makePath, show } from "./dom.js";
import { count, duration, sum } from "./format.js";
import { keyOf, othersKey } from "./lanes.js";

// These are in milliseconds. A longer silence is drawn as a gap.
const shortestSpan = 20_000;
const longestSpan = 120_000;
const longestStep = 8000;

const chart = find("#history", SVGSVGElement);

/**
 * @typedef {object} Sample
 * @property {number} at
 * @property {Map<string, number>} rates by lane
 * @property {Map<string, number>} totals by model, with all of them under the empty name
 */

/** @type {Sample[]} */
let samples = [];

/** @param {Target[]} targets */
export function remember(targets) {
  const sample = { at: performance.now(), rates: new Map(), totals: new Map() };
  for (const target of targets.filter((target) => target.requests_per_second > 0)) {
    sample.rates.set(keyOf(target), target.requests_per_second);
    for (const model of ["", target.model]) sample.totals.set(model, (sample.totals.get(model) ?? 0) + target.requests_per_second);
  }
  samples = [...samples.filter(({ at }) => sample.at - at < longestSpan + longestStep), sample];
}

/** @param {number} peak */
function roundUp(peak) {
  const step = 10 ** Math.floor(Math.log10(Math.max(peak, 1))) / 2;
  return Math.max(Math.ceil(peak / step) * step, 1);
}

/**
 * Stacks the lanes from the top down, as the table has them.
 * @param {Lane[]} lanes
 * @param {string} model
 */
export function drawHistory(lanes, model) {
  const { width, height } = chart.viewBox.baseVal;
  const now = samples.at(-1)?.at ?? 0;
  const span = Math.min(Math.max(now - (samples[0]?.at ?? now), shortestSpan), longestSpan);
  show(byID("history-start"), `${duration(span / 1000)} ago`);
  const columns = samples.map(({ at, rates, totals }) => ({ at, rates, left: totals.get(model) ?? 0 }));
  const top = roundUp(Math.max(0, ...columns.map(({ left }) => left)));
  show(byID("history-top"), `0 to ${top < 10 ? top : count(top)}`);

  /** @type {(typeof columns)[]} */
  const stretches = [];
  for (const [i, column] of columns.entries()) {
    if (column.at - (columns[i - 1]?.at ?? -Infinity) > longestStep) stretches.push([]);
    stretches.at(-1)?.push(column);
  }
  /** @param {(typeof columns)[number]} column */
  const point = ({ at, left }) => `${(width * (1 - (now - at) / span)).toFixed(1)} ${(height * (1 - left / top)).toFixed(1)}`;
  // The last band also has the targets that have gone since.
  const bands = [...lanes.filter(({ key }) => key !== othersKey), { key: othersKey, colour: "colour-none" }];
  chart.replaceChildren(
    ...bands.map(({ key, colour }) => {
      const outlines = stretches.map((stretch) => {
        if (key !== othersKey && sum(stretch, ({ rates }) => rates.get(key) ?? 0) === 0) return "";
        const upper = stretch.map(point);
        for (const column of stretch) column.left -= key === othersKey ? column.left : (column.rates.get(key) ?? 0);
        return `M${[...upper, ...stretch.map(point).reverse()].join("L")}Z`;
      });
      const band = makePath();
      band.setAttribute("class", colour);
      band.setAttribute("d", outlines.join(""));
      return band;
    }),
  );
}
