// The demo's buttons. No other gateway has the call that they use.

/** @import { Answers, Switch } from "../answers.js" */
import { call } from "./api.js";
import { byID, make } from "./dom.js";

const wording = {
  break: { label: "Break", title: "Drop every connection" },
  slow: { label: "Slow", title: "Answer twenty times as slowly" },
  reprice: { label: "Reprice", title: "Charge five times as much" },
  lose: { label: "Lose", title: "Take down every replica in the pool" },
};

/** @type {Map<string, HTMLElement>} */
const groups = new Map();
/** @type {Map<string, HTMLButtonElement>} */
const buttons = new Map();

/** @param {string} backend */
export function switchesOf(backend) {
  const group = groups.get(backend) ?? make("div", "switches");
  groups.set(backend, group);
  return group;
}

/** @param {Switch} state */
function addButton({ place, name }) {
  const { label, title } = wording[name];
  const button = make("button", "", name === "lose" ? `${label} ${place}` : label);
  Object.assign(button, { title, ariaLabel: `${label} ${place}` });
  button.addEventListener("click", () => {
    // If the call fails, the button stays as it was, and the page tells of the outage.
    call("demo", undefined, { place, name, on: button.ariaPressed !== "true" }).then(showSwitches, () => {});
  });
  buttons.set(`${name} ${place}`, button);
  return (name === "lose" ? byID("pool-switches") : switchesOf(place)).appendChild(button);
}

/** @param {Answers["demo"]} answer */
export function showSwitches({ switches }) {
  for (const state of switches) (buttons.get(`${state.name} ${state.place}`) ?? addButton(state)).ariaPressed = String(state.on);
}
