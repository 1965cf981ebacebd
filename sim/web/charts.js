// Small charts of the cluster's recent past.
/** @import { Frame, Sum } from "./api" */
import { byId, h, setText } from "./dom.js";
import { amount, size } from "./words.js";

/** @typedef {Frame["totals"]} Sample */

/** @param {string} tag @param {Record<string, string>} attributes */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @param {keyof Sample} key @param {string} name @param {string} meaning @param {(value: Sum) => string} format */
function chart(key, name, meaning, format = amount) {
  /** @param {string} kind */
  const path = (kind) => shape("path", { class: kind });
  const [unknown, area, line] = [path("unknown"), path("area"), path("line")];
  const [plot, value] = [shape("svg", { viewBox: "0 0 100 24", preserveAspectRatio: "none", role: "img" }), h("b")];
  plot.append(unknown, area, line);
  byId("charts").append(h("figure", { title: meaning }, h("figcaption", {}, h("span", {}, name), " ", value), plot));
  /** @param {Sample[]} samples @param {number} slots */
  return (samples, slots) => {
    const sums = samples.map(({ [key]: it }) => (typeof it === "number" ? { known: it, is_partial: false } : it));
    const peak = sums.reduce((most, sum) => Math.max(most, sum.known), 0);
    /** @param {number} index */
    const x = (index) => ((index * 100) / slots).toFixed(1);
    /** @param {Sum} sum */
    const y = ({ known }) => (23 - (known / (peak || 1)) * 21).toFixed(1);
    // The line breaks off where the value is unknown.
    const steps = sums.map((sum, index) => {
      if (sum.is_partial) return "";
      return `${sums[index - 1]?.is_partial === false ? "V" : `M${x(index)} `}${y(sum)}H${x(index + 1)}`;
    });
    const gaps = sums.map((sum, index) => (sum.is_partial ? `M${x(index)} 0V24H${x(index + 1)}V0Z` : ""));
    line.setAttribute("d", steps.join(""));
    area.setAttribute("d", `M0 24${sums.map((sum, index) => `V${y(sum)}H${x(index + 1)}`).join("")}V24Z`);
    unknown.setAttribute("d", gaps.join(""));
    plot.ariaLabel = `${name}: at most ${format({ known: peak, is_partial: sums.some((sum) => sum.is_partial) })}`;
    setText(value, format(sums.at(-1) ?? { known: 0, is_partial: true }));
  };
}

const charts = [
  chart("follower_lag", "Follower lag", "Records that followers have yet to fetch. Shaded while some are unknown"),
  chart("group_lag", "Consumer lag", "Records beyond the groups' committed offsets. Shaded while some are unknown"),
  chart("bytes", "Log size", "The segments of all replicas together", ({ known }) => size(known)),
  chart("under_replicated", "Under-replicated", "Partitions that have a leader, and too few replicas in the ISR"),
  chart("cleaned", "Records cleaned", "Records that compaction has removed, each counted once"),
];

/** @param {Sample[]} samples @param {number} slots How many samples fill a chart. */
export function showCharts(samples, slots) {
  for (const show of charts) show(samples, Math.max(slots, samples.length, 1));
}
