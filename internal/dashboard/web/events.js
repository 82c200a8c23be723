/** @import { EventPage } from "../answers.js" */
import { byID, make } from "./dom.js";
import { clock } from "./format.js";

const kept = 200;
const list = byID("events");

let log = "";
let last = 0;

export const eventsQuery = () => ({ after: String(last), limit: String(kept) });

/** @param {EventPage} page */
export function showEvents(page) {
  // A restarted xds counts from 1 again, so its log is read anew.
  const restarted = page.log !== log && last > 0;
  [log, last] = [page.log, restarted ? 0 : page.last];
  if (restarted) return;
  for (const event of page.events) {
    const at = new Date(event.time);
    const time = Object.assign(make("time", "quiet", clock(at)), { dateTime: event.time, title: at.toString() });
    list.prepend(make("li", event.warning ? "warning" : "", time, make("span", "", event.message)));
  }
  while (list.children.length > kept) list.lastElementChild?.remove();
}
