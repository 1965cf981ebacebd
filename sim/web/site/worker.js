// The worker in which the clusters run, so that the page stays responsive.
import { XzReadableStream } from "xz-decompress";
import { download } from "./files.js";
import { start } from "./module.js";

async function load() {
  const bytes = await new Response(new XzReadableStream(await download("tercet.wasm.xz"))).arrayBuffer();
  return start(await WebAssembly.compile(bytes));
}

/** @type {ReturnType<typeof load> | null} */
let loading = null;

onmessage = async ({ data: { id, request } }) => {
  try {
    const answer = await (loading ??= load());
    postMessage({ id, reply: answer(request) });
  } catch (error) {
    // After a trap its memory cannot be trusted.
    loading = null;
    const message = `The cluster cannot run in this browser: ${error}. Reload the page to try again.`;
    postMessage({ id, reply: JSON.stringify({ error: { kind: "failed", message } }) });
  }
};
