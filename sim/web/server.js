// Requests to the binary: its token, its failures, and noticing that it has gone or is back.
/** @import { Hello } from "./api" */
import { ask } from "./dialogs.js";
import { byId, h } from "./dom.js";

const TOKEN = "tercet-token";
const HEARTBEAT_MS = 1000;

/** The server answered, with a failure. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {Promise<void> | null} */
let askingForToken = null;
let lastHeard = 0;

async function askForToken() {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[ -~]+\\s*" });
  const opening = sessionStorage.getItem(TOKEN) ? "That token was refused." : "This cluster needs its token.";
  const where = h("p", {}, `${opening} It is in the file `, h("code", {}, "token"), " in the cluster's directory.");
  // Nothing works without it, so there is no way past.
  while (!(await ask("Token", "Connect", where, h("label", {}, "Token", input))));
  sessionStorage.setItem(TOKEN, input.value.trim());
  askingForToken = null;
}

/** @param {string} route @param {RequestInit} [options] @returns {Promise<Response>} */
export async function request(route, options = {}) {
  await askingForToken;
  const token = sessionStorage.getItem(TOKEN);
  const headers = { "Content-Type": "application/json", ...(token ? { Authorization: `Bearer ${token}` } : {}) };
  const response = await fetch(`/playground/${route}`, { ...options, headers, cache: "no-store" }).catch(() => null);
  byId("gone").hidden = response !== null;
  if (!response) throw new Error("The server cannot be reached. Start it again, and then retry.");
  lastHeard = performance.now();
  if (response.ok) return response;
  if (response.status === 401) {
    askingForToken ??= askForToken();
    return request(route, options);
  }
  const failure = await response.json().catch(() => null);
  throw new Refusal(response.status, failure?.error?.message ?? `The server answered ${response.status}.`);
}

/** @param {string} route @param {object} body */
export async function post(route, body) {
  return (await request(route, { method: "POST", body: JSON.stringify(body), keepalive: route === "close" })).json();
}

/** @param {number} ms */
export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Tries until the server answers. @param {string} route */
export async function insist(route) {
  for (;;) {
    try {
      return await (await request(route)).json();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      await pause(HEARTBEAT_MS);
    }
  }
}

/** @returns {Promise<Hello>} */
export function hello() {
  return insist("hello");
}

/** A recording needs no requests, so without this the server could go unnoticed. */
export async function watchServer() {
  for (;;) {
    await pause(HEARTBEAT_MS);
    if (!document.hidden && performance.now() - lastHeard > HEARTBEAT_MS) await request("hello").catch(() => null);
  }
}
