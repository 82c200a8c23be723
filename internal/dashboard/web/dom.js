// All text enters the page as text nodes, so that no name from the config can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export const makePath = () => document.createElementNS("http://www.w3.org/2000/svg", "path");

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/** @param {string} id */
export const byID = (id) => find(`#${id}`, HTMLElement);

/**
 * Replaces the children only if they differ, which keeps a selection, and keeps a screen reader from repeating itself.
 * @param {Element} parent
 * @param {...(Node | string)} children
 */
export function show(parent, ...children) {
  const nodes = children.map((child) => (typeof child === "string" ? new Text(child) : child));
  if (nodes.length !== parent.childNodes.length || nodes.some((node, i) => !node.isEqualNode(parent.childNodes[i] ?? null))) {
    parent.replaceChildren(...nodes);
  }
}

/**
 * Puts children in order without moving those that are, since a moved element loses focus and restarts its animation.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * A bar that repeats a figure beside it.
 * @param {number} filled from 0 to 1
 * @param {string} tone
 * @param {number} [mark] where a tick stands
 */
export function meter(filled, tone, mark) {
  /** @type {(tag: "i" | "b", part: number) => HTMLElement} */
  const upTo = (tag, part) => {
    const element = make(tag);
    element.style.width = `${(100 * Math.min(Math.max(part, 0), 1)).toFixed(1)}%`;
    return element;
  };
  return make("span", `meter ${tone}`, upTo("i", filled), mark === undefined ? "" : upTo("b", mark));
}
