import { call, hasToken, reasonOf, Refusal, setToken } from "./api.js";
import { showSwitches } from "./demo.js";
import { byID, find, make, show } from "./dom.js";
import { eventsQuery, showEvents } from "./events.js";
import { clock } from "./format.js";
import { showPlan } from "./plan.js";
import { showBudgets, showCost } from "./spend.js";
import { showHealth } from "./summary.js";
import { showTraffic } from "./traffic.js";

/** @typedef {"connecting" | "live" | "disconnected" | "locked"} Link */

const main = find("main", HTMLElement);
const token = find("#token", HTMLInputElement);
const signIn = find("#sign-in", HTMLFormElement);

/** @type {Link} */
let link = "connecting";
let paused = false;
/** @type {Date | undefined} */
let lastAnswer;

/** @param {Link} state */
function setLink(state) {
  link = state;
  const shown = paused && link === "live" ? "paused" : link;
  document.body.dataset.link = shown;
  byID("link").className = `badge ${shown === "live" ? "good" : shown === "disconnected" ? "bad" : ""}`;
  show(byID("link"), shown);
  byID("outage").hidden = link !== "disconnected";
  signIn.hidden = link !== "locked";
  main.hidden = link === "locked" || !lastAnswer;
}

/** @param {unknown} error */
function loseLink(error) {
  if (error instanceof Refusal && error.status === 401) {
    show(byID("refused"), hasToken() ? "That token was refused." : "");
    setToken(null);
    setLink("locked");
    token.focus();
    return;
  }
  const stale = lastAnswer ? ` This is how things stood at ${clock(lastAnswer)}.` : "";
  show(byID("outage"), `The admin API can't be read: ${reasonOf(error)}. Trying again every second.${stale}`);
  setLink("disconnected");
}

/**
 * Each source has a loop of its own, so that a slow one holds up no other.
 * @template Answer
 * @param {number} interval in milliseconds
 * @param {() => boolean} due
 * @param {() => Promise<Answer>} read
 * @param {(answer: Answer) => void} draw
 * @param {(error: unknown) => void} fail
 */
function follow(interval, due, read, draw, fail) {
  const look = () => {
    if (paused || document.hidden || !due()) setTimeout(look, 100);
    else void read().then(draw, fail).finally(() => setTimeout(look, interval));
  };
  look();
}

const isLive = () => link === "live";
// What failed is asked for again, and an outage is told once, by the status.
const ignore = () => {};
/** @type {(id: string) => (error: unknown) => void} */
const sayIn = (id) => (error) => {
  if (error instanceof Refusal) show(byID(id), make("p", "notice", `This can't be read: ${error.message}`));
};

follow(1000, () => link !== "locked", () => call("status"), (status) => {
  lastAnswer = new Date();
  setLink("live");
  showHealth(status);
  showTraffic(status);
}, loseLink);
follow(1000, isLive, () => call("events", eventsQuery()), showEvents, ignore);
follow(2000, isLive, () => call("plan"), showPlan, sayIn("plan"));
follow(3000, isLive, () => call("budgets"), ({ budgets }) => showBudgets(budgets), sayIn("budgets"));
follow(3000, isLive, () => call("cost", { by: "backend", since: "24h" }), showCost, sayIn("cost"));
if ("demo" in document.body.dataset) follow(2000, isLive, () => call("demo"), showSwitches, ignore);

byID("pause").addEventListener("click", () => {
  paused = !paused;
  byID("pause").ariaPressed = String(paused);
  setLink(link);
});

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(token.value.trim());
  signIn.reset();
  setLink("connecting");
});
