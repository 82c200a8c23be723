/** @import { Answers } from "../answers.js" */

const tokenKey = "tradewind admin token";
const patience = 5000;

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;

/** @param {string | null} token */
export function setToken(token) {
  // A header is bytes, which fetch takes as one character each.
  if (token) sessionStorage.setItem(tokenKey, String.fromCharCode(...new TextEncoder().encode(token)));
  else sessionStorage.removeItem(tokenKey);
}

/**
 * The address is relative, so that the page also works under a proxy's path.
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {Record<string, string>} [query]
 * @param {unknown} [body] makes it a POST
 * @returns {Promise<Answers[Name]>}
 */
export async function call(name, query, body) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(tokenKey)}`);
  const response = await fetch(`v1/${name}${query ? `?${new URLSearchParams(query)}` : ""}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers,
    cache: "no-store",
    redirect: "error",
    signal: AbortSignal.timeout(patience),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Refusal ? error.message : "no answer");
