/** @import { Status, Target } from "../answers.js" */
import { byID, make, show } from "./dom.js";
import { count, duration, plural, rate, sum } from "./format.js";

/**
 * Updates one of the headline figures.
 * @type {(label: string, value: string, note: string, tone?: string) => void}
 */
export function showFigure(label, value, note, tone = "") {
  const figure = figures.get(label);
  if (figure) show(figure, make("dt", "", label), make("dd", `value ${tone}`, value), make("dd", "quiet", note));
}

const figures = new Map(["Requests a second", "First token", "Healthy targets", "Spend in 24 h"].map((label) => [label, make("div", "panel")]));
byID("figures").append(...figures.values());
for (const label of figures.keys()) showFigure(label, "–", "");

/** @param {Status} status */
export function showHealth(status) {
  const envoys = status.envoys ?? [];
  const rejections = envoys.flatMap((envoy) => Object.values(envoy.rejected ?? {}));
  const extprocs = status.extprocs.filter((extproc) => !extproc.silent).length + (status.unreported_extprocs?.length ?? 0);
  const { configured, reachable } = status.redis;
  /** @type {(text: string, sound: boolean) => HTMLElement} */
  const part = (text, sound) => make("li", `dot ${sound ? "good" : "bad"}`, text);
  show(
    byID("parts"),
    part(plural(envoys.length, "Envoy"), envoys.length > 0 && rejections.length === 0),
    part(plural(extprocs, "extproc"), extprocs > 0),
    configured ? part(reachable ? "Redis" : "Redis is down", reachable) : make("li", "dot", "No Redis"),
  );

  const notices = [
    status.config_error && `The last edit of the config was not applied: ${status.config_error}`,
    rejections[0] && `Envoy rejected its config: ${rejections[0]}`,
    envoys.length === 0 && "No Envoy is connected to this xds replica.",
    status.blind && `Traffic and latency are not shown: ${status.blind}.`,
  ];
  show(byID("notices"), ...notices.flatMap((text) => (text ? [make("p", "notice", text)] : [])));
}

/**
 * @param {Target[]} targets
 * @param {boolean} blind
 */
export function showTotals(targets, blind) {
  const busy = targets.filter((target) => target.requests_per_second > 0);
  const total = sum(busy, (target) => target.requests_per_second);
  if (blind) showFigure("Requests a second", "–", "no reports");
  else showFigure("Requests a second", rate(total), `${count(sum(targets, (target) => target.in_flight))} in flight`);

  const timed = busy.filter((target) => target.first_token_seconds);
  const mean = sum(timed, (t) => t.requests_per_second * (t.first_token_seconds ?? 0)) / sum(timed, (t) => t.requests_per_second);
  const [slo, ...otherSLOs] = new Set(timed.map((target) => target.slo_first_token_seconds));
  if (timed.length === 0 || blind) showFigure("First token", "–", "no recent streams");
  else if (!slo || otherSLOs.length > 0) showFigure("First token", duration(mean), "mean");
  else showFigure("First token", duration(mean), `mean; P95 SLO ${duration(slo)}`, mean > slo ? "bad" : "");

  const ailing = Map.groupBy(targets.filter((target) => target.condition !== "healthy"), (target) => target.condition);
  const healthy = targets.length - sum([...ailing.values()], (group) => group.length);
  const note = [...ailing].map(([condition, group]) => `${count(group.length)} ${condition}`).join(", ");
  showFigure("Healthy targets", `${count(healthy)} of ${count(targets.length)}`, note || "no breaker is open", ailing.has("dead") ? "bad" : "");
}
