// The timeline of requests: time goes down, and each arrow leads from a client to a broker's line.
/** @import { ClientRequest, Frame } from "./api" */
import { byId, h, logOf, redraw, typedById } from "./dom.js";
import { printable } from "./words.js";

export const KEPT_REQUESTS = 1000;
const SHOWN = 100;

const panel = byId("requests");
const clientMenu = typedById("request-client", HTMLSelectElement);
const failedOnly = typedById("failed-only", HTMLInputElement);
/** @type {number[]} */
let brokers = [];
/** @type {[ClientRequest[], Frame] | null} */
let latest = null;

/** @param {ClientRequest} request */
function item({ at_ms, took_ms, client, broker, api, error, is_retry, text }) {
  const time = h("time", {}, new Date(at_ms).toISOString().slice(11, 23));
  const what = `${api}${is_retry ? " again" : ""} · ${took_ms} ms`;
  const arrow = h("span", "arrow", what, h("span", "unseen", ` to broker-${broker}`), error && h("b", {}, ` ${error}`));
  arrow.style.setProperty("--reach", String(brokers.includes(broker) ? brokers.indexOf(broker) + 1 : brokers.length));
  const summary = h("summary", { tabIndex: -1 }, h("span", "from", time, h("b", {}, printable(client))), arrow);
  return h("li", error ? "refused" : "", h("details", {}, summary, h("p", {}, printable(text))));
}

const show = logOf(byId("request-list"), item);

function draw() {
  if (!latest || !panel.checkVisibility()) return;
  const [requests, frame] = latest;
  redraw(
    byId("request-brokers"),
    frame.brokers.map(({ id }) => id),
    () => {
      brokers = frame.brokers.map(({ id }) => id);
      panel.style.setProperty("--brokers", String(brokers.length));
      show([]);
      return [
        h("span", {}, "UTC"),
        ...brokers.map((id) => h("span", {}, brokers.length > 4 ? `${id}` : `broker-${id}`)),
      ];
    },
  );
  const chosen = clientMenu.value;
  const names = [...new Set([chosen, ...requests.map(({ client }) => client)])].filter(Boolean).sort();
  redraw(clientMenu, names, () =>
    ["", ...names].map((value) =>
      h("option", { value, selected: value === chosen }, printable(value) || "All clients"),
    ),
  );
  show(requests.filter((it) => (!chosen || it.client === chosen) && (it.error || !failedOnly.checked)).slice(-SHOWN));
}

clientMenu.onchange = failedOnly.onchange = draw;
// It is drawn only while it can be seen.
new ResizeObserver(() => requestAnimationFrame(draw)).observe(panel);

/** @param {ClientRequest[]} requests Oldest first. @param {Frame} frame */
export function showRequests(requests, frame) {
  latest = [requests, frame];
  draw();
}
