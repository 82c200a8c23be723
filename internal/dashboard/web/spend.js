/** @import { Budget, Cost } from "../answers.js" */
import { byID, make, meter, show } from "./dom.js";
import { count, dollars, percent, plural, sum } from "./format.js";
import { showFigure } from "./summary.js";

const shownBudgets = 20;
const shownBackends = 8;

/** @param {Budget} budget */
const used = (budget) => (budget.usd > 0 ? budget.spent_usd / budget.usd : 1);

/** @param {Budget} budget */
function budgetOf(budget) {
  const start = Date.parse(budget.start);
  const gone = Math.min(Math.max((Date.now() - start) / (Date.parse(budget.end) - start), 0), 1);
  const spent = used(budget) >= 1;
  // Early in a period, any spend at all is ahead.
  const ahead = used(budget) > gone + 0.05;
  const note = spent
    ? `Spent; requests ${budget.capped ? "are refused" : "go on"}`
    : `${percent(used(budget))} spent, ${percent(gone)} of the ${budget.per} gone`;
  return make("div", "budget",
    make("div", "pair", make("strong", "", budget.name, make("span", "quiet", ` ${budget.kind}`)), `${dollars(budget.spent_usd)} of ${dollars(budget.usd)}`),
    meter(used(budget), spent ? "bad" : ahead ? "warn" : "good", gone),
    make("div", spent ? "bad" : "quiet", note),
  );
}

/** @param {Budget[]} budgets */
export function showBudgets(budgets) {
  const shown = budgets.toSorted((a, b) => used(b) - used(a)).slice(0, shownBudgets);
  const rest = budgets.length - shown.length;
  show(byID("budgets"), make("h3", "", "Budgets"), ...shown.map(budgetOf),
    budgets.length === 0 ? make("p", "quiet", "None is set. Give a tenant or a model a ", make("code", "", "budget"), ".") : "",
    rest > 0 ? make("p", "quiet", `${count(rest)} more have used less.`) : "",
  );
}

/** @param {Cost} cost */
export function showCost({ rows, total, warning }) {
  showFigure("Spend in 24 h", dollars(total.usd), `on ${plural(total.attempts, "attempt")}`);
  const paid = rows.filter((row) => row.usd > 0).map(({ group, usd }) => ({ name: group.backend, usd }));
  const rest = paid.splice(shownBackends);
  if (rest.length > 0) paid.push({ name: plural(rest.length, "other"), usd: sum(rest, (row) => row.usd) });
  show(byID("cost"), make("h3", "", "By backend, last 24 h"),
    warning ? make("p", "notice", warning) : "",
    paid.length === 0 ? make("p", "quiet", "Nothing was spent.") : "",
    ...paid.map(({ name, usd }) => make("div", "bill", make("span", "", name), meter(usd / total.usd, ""), dollars(usd))),
  );
}
