/** @import { Target } from "../answers.js" */
/** @import { Lane } from "./lanes.js" */
import { switchesOf } from "./demo.js";
import { arrange, make, meter, show } from "./dom.js";
import { count, duration, percent, plural, price, rate } from "./format.js";

/** @type {Record<string, string>} */
const tones = { healthy: "good", dead: "bad", paused: "bad", degraded: "warn", recovering: "warn" };
// The tick for the SLO stands here, so that a miss has room to show.
const sloMark = 0.7;

/** @type {(first: Node | string, second?: Node | string) => Node[]} */
const lines = (first, second = "") => [make("div", "", first), make("div", "quiet", second)];

/** @param {Target} target */
function stateOf(target) {
  const notes = [
    target.reason?.replaceAll("_", " "),
    target.remaining_seconds && `retry in ${duration(Math.ceil(target.remaining_seconds))}`,
    target.share > 0 && target.share < 1 && `at ${percent(target.share)} of usual`,
  ].filter(Boolean);
  const success = target.samples > 0 ? `${Math.floor(1000 * target.success + 0.001) / 10}% success` : "";
  return lines(make("span", `badge ${tones[target.condition] ?? ""}`, target.condition), notes.join("; ") || success);
}

/** @param {Target} target */
function firstTokenOf({ condition, first_token_seconds: seconds, slo_first_token_seconds: slo }) {
  // A dead target's last figure would pass for a sign of life.
  if (!seconds || condition === "dead") return lines("–");
  if (!slo) return lines(duration(seconds));
  const bar = meter((sloMark * seconds) / slo, seconds > slo ? "bad" : "", sloMark);
  bar.title = `The SLO is ${duration(slo)}`;
  return lines(seconds > slo ? make("span", "bad", `${duration(seconds)}, over SLO`) : duration(seconds), bar);
}

/** @param {Target} target */
function priceOf({ pool, price: { input, output } }) {
  if (pool && input === 0 && output === 0) return lines("–", "by the hour");
  return [
    make("div", "", `$${price(input)}`, make("span", "quiet", " in")),
    make("div", "", `$${price(output)}`, make("span", "quiet", " out")),
  ];
}

/** One lane's line in the table. It lasts as long as the lane, so that its buttons keep the focus. */
export class Row {
  element = make("tr");
  #name = this.element.appendChild(Object.assign(make("th"), { scope: "row" }));
  #share = this.#cell("share");
  #state = this.#cell("state");
  #firstToken = this.#cell("detail", "First token");
  #price = this.#cell("detail", "Per million");
  #load = this.#cell("detail", "In flight");
  #switches = this.#cell("demo-only try");

  /**
   * @param {string} className
   * @param {string} label is shown where a narrow window has no room for the table's head
   */
  #cell(className, label = "") {
    const cell = this.element.appendChild(make("td", className));
    cell.dataset.label = label;
    return cell;
  }

  /**
   * @param {Lane} lane
   * @param {{blind: boolean, withModel: boolean, others: number}} view
   */
  update({ target, ...lane }, view) {
    this.element.className = target ? lane.colour : `${lane.colour} others`;
    show(this.#share, ...(view.blind ? lines("–") : lines(percent(lane.share), `${rate(lane.rate)}/s`)));
    if (!target) {
      show(this.#name, ...lines(plural(view.others, "other")));
      return;
    }
    this.element.dataset.backend = target.backend;
    const about = [target.region, view.withModel && target.model, target.backend_model !== target.model && target.backend_model].filter(Boolean);
    this.#name.title = [target.backend, ...about].join("\n");
    show(this.#name, ...lines(target.backend, about.join(" · ")));
    show(this.#state, ...stateOf(target));
    show(this.#firstToken, ...firstTokenOf(target));
    show(this.#price, ...priceOf(target));
    const load = view.blind ? "–" : count(target.in_flight) + (target.limit ? ` of ${count(target.limit)}` : "");
    show(this.#load, ...lines(load, target.replicas ? plural(target.replicas, "replica") : ""));
    arrange(this.#switches, "demo" in document.body.dataset ? [switchesOf(target.backend)] : []);
  }
}
