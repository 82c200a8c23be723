/** @param {Intl.NumberFormatOptions} options */
const style = (options) => new Intl.NumberFormat("en-US", options).format;

/** @type {Intl.NumberFormatOptions} */
const usd = { style: "currency", currency: "USD" };
const cents = style(usd);
const crumbs = style({ ...usd, maximumSignificantDigits: 2 });
const tenths = style({ minimumFractionDigits: 1, maximumFractionDigits: 1 });

export const count = style({ maximumFractionDigits: 0 });
export const price = style({ minimumFractionDigits: 2, maximumFractionDigits: 4 });

/** @param {number} amount */
export const dollars = (amount) => (amount > 0 && amount < 0.01 ? crumbs(amount) : cents(amount));

/** @param {number} perSecond */
export const rate = (perSecond) => (perSecond < 100 ? tenths(perSecond) : count(perSecond));

/** @param {number} part */
export const percent = (part) => (part > 0 && part < 0.005 ? "<1%" : `${count(100 * part)}%`);

/**
 * Its space does not break, so that a unit never starts a line.
 * @param {number} seconds
 */
export function duration(seconds) {
  if (seconds < 1) return `${count(1000 * seconds)}\u00a0ms`;
  if (seconds < 100) return `${Number(seconds.toPrecision(2))}\u00a0s`;
  return seconds < 6000 ? `${count(seconds / 60)}\u00a0min` : `${count(seconds / 3600)}\u00a0h`;
}

/** @type {(amount: number, noun: string) => string} */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {Date} time */
export function clock(time) {
  const today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString([], { hourCycle: "h23" }) : time.toLocaleDateString([], { month: "short", day: "numeric" });
}

/** @type {<T>(items: T[], amount: (item: T) => number) => number} */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
