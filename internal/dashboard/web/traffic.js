/** @import { Status, Target } from "../answers.js" */
import { arrange, byID, find, show } from "./dom.js";
import { drawFlow, settleFlow } from "./flow.js";
import { drawHistory, remember } from "./history.js";
import { chooseLanes } from "./lanes.js";
import { Row } from "./row.js";
import { showTotals } from "./summary.js";

const firstRows = 10;
const moreRows = 40;

const model = find("#model", HTMLSelectElement);
const filter = find("#filter", HTMLInputElement);

/** @type {Status | undefined} */
let latest;
/** @type {Map<string, Row>} */
let rows = new Map();
let room = firstRows;
let offered = "";

/** @param {Status} status */
export function showTraffic(status) {
  latest = status;
  remember(status.targets);
  offerModels([...new Set(status.targets.map((target) => target.model))]);
  show(byID("gateway-region"), status.region);
  draw();
}

/** @param {string[]} names */
function offerModels(names) {
  if (offered === JSON.stringify(names)) return;
  offered = JSON.stringify(names);
  const chosen = model.value;
  model.replaceChildren(new Option("All models", ""), ...names.map((name) => new Option(name, name, false, name === chosen)));
  model.hidden = names.length < 2;
}

/** @type {(target: Target, words: string[]) => boolean} */
function matches(target, words) {
  const text = [target.backend, target.model, target.backend_model, target.region, target.condition].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function draw() {
  if (!latest) return;
  const blind = Boolean(latest.blind);
  const targets = model.value ? latest.targets.filter((target) => target.model === model.value) : latest.targets;
  const words = filter.value.toLowerCase().match(/\S+/g);
  const wanted = words ? targets.filter((target) => matches(target, words)) : targets;
  const lanes = chooseLanes(targets, wanted, room);
  showTotals(targets, blind);

  const before = rows;
  rows = new Map();
  for (const lane of lanes) {
    const row = before.get(lane.key) ?? new Row();
    row.update(lane, { blind, withModel: !model.hidden && !model.value, others: targets.length - lanes.length + 1 });
    rows.set(lane.key, row);
  }
  const elements = [...rows.values()].map((row) => row.element);
  arrange(byID("lanes"), elements);

  filter.hidden = targets.length <= firstRows && !words && document.activeElement !== filter;
  byID("more").hidden = wanted.length <= room;
  byID("no-lanes").hidden = lanes.length > 0;
  show(byID("no-lanes"), words ? "No target matches the filter." : "No target can serve yet. A deployment's shards appear once they are placed.");
  drawFlow(lanes, elements);
  drawHistory(lanes, model.value);
}

for (const control of [model, filter]) {
  control.addEventListener("input", () => {
    room = firstRows;
    draw();
  });
}
byID("more").addEventListener("click", () => {
  room += moreRows;
  draw();
});
addEventListener("resize", () => {
  draw();
  settleFlow();
});
