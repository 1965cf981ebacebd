// The event log.
/** @import { ClusterEvent } from "./api" */
import { byId, follower, h } from "./dom.js";
import { printable } from "./words.js";

export const KEPT_EVENTS = 200;
const NOTABLE =
  /^(fault_injected|node_exited|broker_fenced|partition_offline|isr_changed|leader_elected|log_truncated|log_damaged|replica_failed|cleaning_failed)$/;

const list = byId("events");
const follow = follower(list);
/** @type {Map<ClusterEvent, HTMLElement>} */
const items = new Map();

/** @param {ClusterEvent} event */
function item(event) {
  const text = printable(event.text);
  const [, time = "", node = "", words = text] = /^(\S+?)Z?\s+(\S+)\s+(.*)$/s.exec(text) ?? [];
  const source = h("span", "source", h("time", {}, time), ` ${node} `);
  return h("li", NOTABLE.test(event.type) ? "notable" : "", source, h("span", {}, words));
}

/** @param {ClusterEvent[]} events Oldest first. */
export function showEvents(events) {
  const wanted = new Set(events.slice(-KEPT_EVENTS));
  for (const [event, element] of items) {
    if (wanted.has(event)) continue;
    element.remove();
    items.delete(event);
  }
  let next = list.firstElementChild;
  for (const event of wanted) {
    if (items.has(event)) next = next?.nextElementSibling ?? null;
    else {
      items.set(event, list.insertBefore(item(event), next));
      follow();
    }
  }
}
