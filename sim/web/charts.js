// Small charts of the cluster's recent past.
/** @import { ClusterEvent, Frame, Partition } from "./api" */
import { byId, h, setText } from "./dom.js";
import { size } from "./words.js";

/** @typedef {{followers: number, groups: number, bytes: number, short: number, cleaned: number}} Sample */

/** @template T @param {T[]} items @param {(item: T) => number} measure */
function sum(items, measure) {
  return items.reduce((total, item) => total + measure(item), 0);
}

/** @param {Partition} partition */
function groupLag({ replicas, leader, groups }) {
  const end = replicas.find((replica) => replica.broker === leader)?.high_watermark ?? 0;
  return sum(groups, ({ offset }) => Math.max(0, end - offset));
}

/** @param {ClusterEvent[]} events */
export function cleanedIn(events) {
  return sum(events, (event) => event.records_removed ?? 0);
}

/** @param {Frame} frame @param {number} cleaned @returns {Sample} */
export function sampleOf({ partitions }, cleaned) {
  const replicas = partitions.flatMap((partition) => partition.replicas);
  return {
    followers: sum(replicas, (replica) => replica.lag ?? 0),
    groups: sum(partitions, groupLag),
    bytes: sum(replicas, (replica) => sum(replica.segments, (segment) => segment.bytes)),
    short: partitions.filter((partition) => partition.isr.length < partition.replicas.length).length,
    cleaned,
  };
}

/** @param {string} tag @param {Record<string, string>} attributes */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @param {keyof Sample} key @param {string} name @param {string} meaning @param {(value: number) => string} format */
function chart(key, name, meaning, format = (value) => value.toLocaleString("en")) {
  const [area, line, value] = [shape("path", { class: "area" }), shape("path", { class: "line" }), h("b")];
  const plot = shape("svg", { viewBox: "0 0 100 24", preserveAspectRatio: "none", role: "img" });
  plot.append(area, line);
  byId("charts").append(h("figure", { title: meaning }, h("figcaption", {}, h("span", {}, name), " ", value), plot));
  /** @param {Sample[]} samples @param {number} slots */
  return (samples, slots) => {
    const values = samples.map((sample) => sample[key]);
    const peak = values.reduce((a, b) => Math.max(a, b), 0);
    /** @param {number} it */
    const y = (it) => (23 - (it / (peak || 1)) * 21).toFixed(1);
    const steps = values.map((it, index) => `V${y(it)}H${(((index + 1) * 100) / slots).toFixed(1)}`).join("");
    line.setAttribute("d", `M0 ${y(values[0] ?? 0)}${steps}`);
    area.setAttribute("d", `M0 24${steps}V24Z`);
    plot.ariaLabel = `${name}: at most ${format(peak)}`;
    setText(value, format(values.at(-1) ?? 0));
  };
}

const charts = [
  chart("followers", "Follower lag", "Records that followers have yet to fetch"),
  chart("groups", "Consumer lag", "Records beyond the groups' committed offsets"),
  chart("bytes", "Log size", "The segments of all replicas together", size),
  chart("short", "Under-replicated", "Partitions with a replica outside the ISR"),
  chart("cleaned", "Records cleaned", "Records that compaction has removed, on all replicas together"),
];

/** @param {Sample[]} samples @param {number} slots How many samples fill a chart. */
export function showCharts(samples, slots) {
  for (const show of charts) show(samples, Math.max(slots, samples.length, 1));
}
