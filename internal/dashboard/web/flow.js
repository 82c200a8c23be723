// The ribbons that lead from the gateway to each row of the table.

/** @import { Lane } from "./lanes.js" */
import { arrange, byID, find, makePath } from "./dom.js";
import { isDown } from "./lanes.js";

// These are in pixels. All ribbons together are as thick as a row can take.
const fullWidth = 52;
const hairline = 1.5;
const gatewayCeiling = 300;

const canvas = find("#ribbons", SVGSVGElement);

/** @type {Map<string, {band: SVGPathElement, dots: SVGPathElement}>} */
let ribbons = new Map();

/**
 * Each gap divides the distance that the animation covers, so that it loops without a jump.
 * @param {number} share
 */
const dotGap = (share) => (share > 0.4 ? 15 : share > 0.15 ? 24 : share > 0.05 ? 40 : 120);

/**
 * @param {Lane[]} lanes
 * @param {HTMLElement[]} rows has each lane's row
 */
export function drawFlow(lanes, rows) {
  const frame = canvas.getBoundingClientRect();
  const ends = rows.map((row) => row.getBoundingClientRect()).map(({ top, height }) => top + height / 2 - frame.top);
  const middle = Math.min(((ends[0] ?? 0) + (ends.at(-1) ?? frame.height)) / 2, gatewayCeiling);
  byID("gateway").style.top = `${middle}px`;

  const before = ribbons;
  ribbons = new Map();
  let edge = lanes.some((lane) => lane.share > 0) ? middle - fullWidth / 2 : middle;
  for (const [i, lane] of lanes.entries()) {
    const ribbon = before.get(lane.key) ?? { band: makePath(), dots: makePath() };
    ribbons.set(lane.key, ribbon);
    const width = fullWidth * lane.share;
    const [start, end, bend] = [edge + width / 2, ends[i], frame.width / 2];
    edge += width;

    const down = lane.target && isDown(lane.target);
    const state = down ? "down" : lane.share > 0.005 ? "" : "idle";
    for (const [name, path] of Object.entries(ribbon)) {
      path.setAttribute("class", `${name} ${lane.colour} ${state}`);
      path.setAttribute("d", `M0 ${start}C${bend} ${start} ${bend} ${end} ${frame.width} ${end}`);
    }
    ribbon.band.style.strokeWidth = `${down ? hairline : Math.max(width, hairline)}px`;
    ribbon.dots.style.strokeDasharray = `0 ${dotGap(lane.share)}`;
  }
  arrange(canvas, [...ribbons.values()].flatMap(({ band, dots }) => [band, dots]));
}

/** Ends the ribbons' glide, which is for a change of share and would lag behind a change of layout. */
export function settleFlow() {
  for (const animation of canvas.getAnimations({ subtree: true })) if (animation instanceof CSSTransition) animation.finish();
}
