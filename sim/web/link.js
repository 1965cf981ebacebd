// The hash of the address: where in the playground a link leads.
/** @import { Opening } from "./api" */

/**
 * @typedef {object} Link
 * @property {string | null} scenario
 * @property {number | null} seed
 * @property {number | null} step
 * @property {string | null} path
 * @property {"free" | "scenarios" | null} page
 * @property {Opening | null} cluster Given if it leads to a cluster that somebody has run.
 */

const KEYS = ["scenario", "seed", "step", "path", "free", "scenarios", "lines", "at", "typed"];

/** @param {string} name @param {string} text @param {number} least */
function whole(name, text, least) {
  if (/^\d+$/.test(text) && Number.isSafeInteger(Number(text)) && Number(text) >= least) return Number(text);
  throw new Error(`This link's ${name} is "${text}". It must be a whole number from ${least}, and below 2^53.`);
}

/** @param {string} text @returns {Opening["typed"][number]} */
function readTyped(text) {
  const [, at, terminal, line] = /^(\d{1,15}),(\d{1,2}),(.*)$/s.exec(text) ?? [];
  if (line === undefined) throw new Error(`This link has "typed=${text}". That should read MS,TERMINAL,LINE.`);
  return [Number(at), Number(terminal), line];
}

/** Throws what is wrong with it. @param {string} hash @returns {Link} */
export function readLink(hash) {
  const parts = new URLSearchParams(hash.replace(/^#/, ""));
  for (const key of parts.keys()) {
    if (!KEYS.includes(key)) {
      throw new Error(`This link has "${key}", which means nothing here. A link reads #scenario=NAME&seed=N&step=K.`);
    }
  }
  /** @param {string} key */
  const text = (key) => parts.get(key)?.trim() ?? null;
  /** @param {string} key @param {number} least */
  const number = (key, least) => (parts.has(key) ? whole(key, text(key) ?? "", least) : null);
  const [scenario, seed, typed] = [text("scenario"), number("seed", 0), parts.getAll("typed").map(readTyped)];
  const until_ms = typed.reduce((latest, [at]) => Math.max(latest, at), number("at", 0) ?? 0);
  const hasRun = parts.has("at") || parts.has("lines") || typed.length > 0;
  return {
    scenario,
    seed,
    step: number("step", 1),
    path: text("path"),
    page: parts.has("free") ? "free" : parts.has("scenarios") ? "scenarios" : null,
    cluster: hasRun ? { scenario, seed, lines: number("lines", 0) ?? 0, typed, until_ms } : null,
  };
}

/** @param {Record<string, string | number | null>} parts Those that are null are left out. */
export function linkOf(parts) {
  const given = Object.entries(parts).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

/** @param {{name: string, seed: number}} recording @param {number} step From 1. @param {string | null} [path] */
export function linkTo({ name, seed }, step, path = null) {
  return linkOf({ scenario: name, seed, step, path });
}

/** @param {Opening} opening */
export function linkToCluster({ scenario, seed, lines, typed, until_ms }) {
  /** @type {Record<string, string | number | null>} */
  const start = scenario === null ? { free: "", seed: seed ?? 1 } : { scenario, seed, lines };
  const entered = new URLSearchParams(typed.map((it) => ["typed", it.join(",")]));
  return linkOf({ ...start, at: until_ms }).replace("#free=", "#free") + (typed.length ? `&${entered}` : "");
}

/** Changes the address without going anywhere. @param {string} hash */
export function showLink(hash) {
  try {
    if (location.hash !== hash) history.replaceState(null, "", hash);
  } catch {
    // A sandboxed frame may not, and nobody sees its address.
  }
}
