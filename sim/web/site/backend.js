// What answers the page on the static site: files for the stories as they are told, and a worker for all else.
import { Refusal, useStaticSite } from "../server.js";
import { reason } from "../words.js";
import { download } from "./files.js";

const USUAL_SEED = 1;

/** @type {Worker | null} */
let worker = null;
let sent = 0;
/** @type {Map<number, (reply: string) => void>} */
const waiting = new Map();

function startWorker() {
  const started = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  started.onmessage = ({ data: { id, reply } }) => waiting.get(id)?.(reply);
  started.onerror = () => {
    worker = null;
    const message = "The cluster's worker could not start. Reload the page to try again.";
    for (const settle of waiting.values()) settle(JSON.stringify({ error: { kind: "failed", message } }));
  };
  return started;
}

/** @param {string} route @param {object} body */
async function askWorker(route, body) {
  const id = ++sent;
  (worker ??= startWorker()).postMessage({ id, request: JSON.stringify({ route, body }) });
  const { ok, error } = JSON.parse(await new Promise((settle) => waiting.set(id, settle)));
  waiting.delete(id);
  if (error) throw new Refusal(error);
  return ok;
}

/** @param {string} path */
async function stored(path) {
  try {
    const packed = await download(`${path}.gzipped`);
    return await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
  } catch (error) {
    throw new Refusal({
      kind: "failed",
      message: `Cannot load ${path}: ${reason(error)}. Reload the page to try again.`,
    });
  }
}

useStaticSite((route, body) => {
  if (route === "hello") return stored("catalogue.json");
  const { scenario, seed } = /** @type {{scenario?: string, seed?: number | null}} */ (body);
  const isRecorded = route === "recording" && (seed ?? USUAL_SEED) === USUAL_SEED;
  return isRecorded ? stored(`stories/${scenario}.json`) : askWorker(route, body);
});
