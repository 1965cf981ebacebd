// The event log.
/** @import { ClusterEvent } from "./api" */
import { byId, h, logOf } from "./dom.js";
import { printable } from "./words.js";

/** Details come in floods, so they have room of their own and push nothing else out. */
const KEPT_DETAILS = 100;
const KEPT_OTHERS = 200;
const CAUSES = /^(fault_injected|node_exited|broker_fenced|log_damaged|replica_failed|cleaning_failed)$/;
const EFFECTS = /^(partition_offline|isr_changed|leader_elected|log_truncated)$/;

/** @param {ClusterEvent[]} events Oldest first. */
export function keptEvents(events) {
  const room = { causes: KEPT_OTHERS / 4, details: KEPT_DETAILS, others: KEPT_OTHERS };
  /** @param {ClusterEvent} event */
  const fits = ({ type, is_detail }) => room[CAUSES.test(type) ? "causes" : is_detail ? "details" : "others"]-- > 0;
  return events.toReversed().filter(fits).reverse();
}

/** @param {ClusterEvent} event */
function item({ type, text, is_detail }) {
  if (type === "folded") return h("li", "detail", printable(text));
  const [, time = "", node = "", words = text] = /^(\S+?)Z?\s+(\S+)\s+(.*)$/s.exec(printable(text)) ?? [];
  const source = h("span", "source", h("time", {}, `${time} UTC`), ` ${node} `);
  const kind = CAUSES.test(type) ? "notable cause" : EFFECTS.test(type) ? "notable" : is_detail ? "detail" : "";
  return h("li", kind, source, h("span", {}, words));
}

export const showEvents = logOf(byId("events"), item);
