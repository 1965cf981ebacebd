// Requests to whatever runs the cluster: the binary, or on the static site a worker. Also the binary's token.
/** @import { Hello } from "./api" */
import { ask } from "./dialogs.js";
import { byId, h } from "./dom.js";

const TOKEN = "tercet-token";
const HEARTBEAT_MS = 1000;
const USUAL_LIMIT_MS = 10_000;
/** For what plays a whole story first. */
export const LONG_LIMIT_MS = 120_000;

/** The server answered, with a failure. */
export class Refusal extends Error {
  /** @param {{kind: string, message: string}} failure */
  constructor({ kind, message }) {
    super(message);
    this.kind = kind;
  }
}

/** @typedef {(route: string, body: object, limitMs: number) => Promise<any>} Backend */

/** @type {Backend} */
let backend = async (route, body, limitMs) => (await request(route, body, limitMs)).json();
/** @type {Promise<void> | null} */
let askingForToken = null;
let lastHeard = 0;
export let isStaticSite = false;

/** @param {Backend} inBrowser */
export function useStaticSite(inBrowser) {
  backend = inBrowser;
  isStaticSite = true;
}

async function askForToken() {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[ -~]+\\s*" });
  const opening = sessionStorage.getItem(TOKEN) ? "That token was refused." : "This cluster needs its token.";
  const where = h("p", {}, `${opening} It is in the file `, h("code", {}, "token"), " in the cluster's directory.");
  // Nothing works without it, so there is no way past.
  while (!(await ask("Token", "Connect", where, h("label", {}, "Token", input))));
  sessionStorage.setItem(TOKEN, input.value.trim());
  askingForToken = null;
}

/** @param {string} route @param {object} body @param {number} limitMs @returns {Promise<Response>} */
export async function request(route, body, limitMs) {
  await askingForToken;
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(`/playground/${route}`, {
    ...(route === "hello" ? {} : { method: "POST", body: JSON.stringify(body) }),
    headers: { "Content-Type": "application/json", ...(token ? { Authorization: `Bearer ${token}` } : {}) },
    cache: "no-store",
    keepalive: route === "close",
    signal: AbortSignal.timeout(limitMs),
  }).catch(() => null);
  byId("gone").hidden = response !== null;
  if (!response) throw new Error("The server does not answer. If it has stopped, start it again, and then retry.");
  lastHeard = performance.now();
  if (response.ok) return response;
  if (response.status === 401) {
    askingForToken ??= askForToken();
    return request(route, body, limitMs);
  }
  const failure = await response.json().catch(() => null);
  throw new Refusal(failure?.error ?? { kind: "failed", message: `The server answered ${response.status}.` });
}

/** @param {string} route @param {object} body */
export function call(route, body, limitMs = USUAL_LIMIT_MS) {
  return backend(route, body, limitMs);
}

/** @param {number} ms */
export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Tries until the server answers. @param {string} route @param {object} body @param {number} [limitMs] */
export async function insist(route, body, limitMs) {
  for (;;) {
    try {
      return await call(route, body, limitMs);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      await pause(HEARTBEAT_MS);
    }
  }
}

/** @returns {Promise<Hello>} */
export function hello() {
  return insist("hello", {});
}

/** A recording needs no requests, so without this the server could go unnoticed. */
export async function watchServer() {
  while (!isStaticSite) {
    await pause(HEARTBEAT_MS);
    const isQuiet = !document.hidden && performance.now() - lastHeard > HEARTBEAT_MS;
    if (isQuiet) await call("hello", {}, 3 * HEARTBEAT_MS).catch(() => null);
  }
}
