// The hash of the address: where in the playground a link leads.

/** @typedef {{scenario: string | null, seed: number | null, step: number | null, page: "free" | "scenarios" | null}} Link */

/** Throws what is wrong with it. @param {string} hash @returns {Link} */
export function readLink(hash) {
  const parts = new URLSearchParams(hash.replace(/^#/, ""));
  for (const key of parts.keys()) {
    if (!["scenario", "seed", "step", "free", "scenarios"].includes(key)) {
      throw new Error(`This link has "${key}", which means nothing here. A link reads #scenario=NAME&seed=N&step=K.`);
    }
  }
  /** @param {string} key @param {number} least */
  const whole = (key, least) => {
    const text = parts.get(key)?.trim();
    if (text === undefined) return null;
    if (/^\d+$/.test(text) && Number.isSafeInteger(Number(text)) && Number(text) >= least) return Number(text);
    throw new Error(`This link's ${key} is "${text}". It must be a whole number from ${least}, and below 2^53.`);
  };
  return {
    scenario: parts.get("scenario")?.trim() ?? null,
    seed: whole("seed", 0),
    step: whole("step", 1),
    page: parts.has("free") ? "free" : parts.has("scenarios") ? "scenarios" : null,
  };
}

/** @param {{name: string, seed: number}} recording @param {number} step From 1. */
export function linkTo(recording, step) {
  return `#${new URLSearchParams({ scenario: recording.name, seed: String(recording.seed), step: String(step) })}`;
}

/** Changes the address without going anywhere. @param {string} hash */
export function showLink(hash) {
  try {
    if (location.hash !== hash) history.replaceState(null, "", hash);
  } catch {
    // A sandboxed frame may not, and nobody sees its address.
  }
}
