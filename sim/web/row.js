// One partition in the picture: its facts, its replicas under their brokers, and records on their way.
/** @import { Partition } from "./api" */
/** @import { Chosen } from "./strip" */
import { h, redraw, stillness } from "./dom.js";
import { term } from "./glossary.js";
import { capacityFor, extentOf, layOut } from "./scale.js";
import { Strip } from "./strip.js";
import { nameOf } from "./words.js";

const FLIGHT_MS = 520;
/** However fast a client writes, records are sent on their way no more often than this. */
const FLIGHT_GAP_MS = 180;

/** The worst comes first. A partition that is offline has all of them. @param {Partition} partition */
export function troublesOf({ leader, isr, min_isr, under_replicated, adding, removing }) {
  const troubles = {
    offline: leader === null,
    "under min ISR": leader === null || isr.length < min_isr,
    "under-replicated": leader === null || under_replicated,
    reassigning: adding.length + removing.length > 0,
  };
  return Object.entries(troubles).flatMap(([name, holds]) => (holds ? [name] : []));
}

/** @param {Partition} partition */
function summary(partition) {
  const [worst] = troublesOf(partition);
  /** @param {string} name @param {string | number} value */
  const fact = (name, value, className = "") => h("span", className, term(name), " ", h("b", {}, String(value)));
  return [
    h("h3", { title: nameOf(partition) }, h("span", {}, partition.topic), `-${partition.partition}`),
    h(
      "p",
      {},
      fact("leader", partition.leader ?? "none"),
      " ",
      fact("epoch", partition.leader_epoch),
      " ",
      fact("ISR", partition.isr.join(",") || "none"),
      " ",
      fact("min ISR", partition.min_isr, "minor"),
      " ",
      partition.compacted && h("span", "minor", term("compaction", "compacted")),
    ),
    worst !== undefined && h("span", worst === "reassigning" ? "trouble mild" : "trouble", worst),
  ];
}

export class Row {
  element = h("section", "row");
  #summary = h("div", "summary");
  /** @type {Map<number, Strip>} */
  #strips = new Map();
  /** @type {Strip[]} */
  #grown = [];
  /** @type {Strip | undefined} */
  #leader;
  #capacity = 0;
  #flownAt = 0;
  #shown = "";

  /** @param {(chosen: Chosen) => void} inspect */
  constructor(inspect) {
    this.inspect = inspect;
  }

  /** @param {Partition} partition @param {number[]} brokers @param {number | undefined} peak Its greatest extent, if that is known. @param {boolean} isAlone */
  show(partition, brokers, peak, isAlone) {
    const now = JSON.stringify([partition, brokers, isAlone]);
    if (now === this.#shown) return;
    if (!this.#shown) this.element.append(this.#summary);
    this.#shown = now;
    this.element.style.height = "";
    this.element.style.setProperty("--tiers", String(Math.min(3, partition.groups.length)));
    const { leader, leader_epoch, isr, min_isr, compacted, replicas } = partition;
    redraw(this.#summary, [leader, leader_epoch, isr, min_isr, compacted, troublesOf(partition)], () =>
      summary(partition),
    );

    const extent = extentOf(partition);
    this.#capacity = capacityFor(extent, peak, this.#capacity);
    const layout = layOut(partition, this.#capacity);
    const leading = replicas.findIndex((replica) => replica.broker === leader);
    for (const [broker, strip] of this.#strips) {
      if (replicas.some((replica) => replica.broker === broker)) continue;
      strip.element.remove();
      this.#strips.delete(broker);
    }
    // Compaction is about which keys are left, so it gets twice the room.
    const room = (isAlone ? 6 : 3) * (compacted ? 2 : 1);
    replicas.forEach((replica, index) => {
      const strip = this.#stripOn(replica.broker);
      strip.element.style.setProperty("--column", String(brokers.indexOf(replica.broker) + 2));
      if (strip.logEnd !== null && (replica.log_end ?? 0) > strip.logEnd) this.#grown.push(strip);
      const behind = replica.log_end === null || replica.log_end < (replicas[leading]?.log_end ?? 0);
      strip.show(partition, replica, layout[index] ?? [], (behind && layout[leading]) || [], room);
    });
    this.#leader = leader === null ? undefined : this.#strips.get(leader);
  }

  /** @param {number} broker */
  #stripOn(broker) {
    let strip = this.#strips.get(broker);
    if (!strip) {
      strip = new Strip(broker, this.inspect);
      const lower = Math.max(...[...this.#strips.keys()].filter((id) => id < broker));
      (this.#strips.get(lower)?.element ?? this.#summary).after(strip.element);
      this.#strips.set(broker, strip);
    }
    return strip;
  }

  /** Out of sight, a row is only the room that it takes. @param {number} height */
  empty(height) {
    if (!this.#shown || this.element.contains(document.activeElement)) return;
    this.element.style.height = `${height}px`;
    this.element.replaceChildren();
    this.#strips.clear();
    this.#grown = [];
    this.#shown = "";
  }

  /**
   * Measures the way of new records: from above to the leader, and from there to each follower that has grown.
   * The caller sends them off once all rows are measured, so that the page is laid out only once.
   * @param {boolean} wanted @returns {(() => void)[]}
   */
  planFlights(wanted) {
    const grown = this.#grown.splice(0);
    const leader = this.#leader;
    const now = performance.now();
    if (!wanted || !leader || !grown.length || stillness.matches || now - this.#flownAt < FLIGHT_GAP_MS) return [];
    this.#flownAt = now;
    const origin = this.element.getBoundingClientRect();
    /** @param {Strip} strip */
    const tipOf = (strip) => {
      const box = strip.track.getBoundingClientRect();
      return { x: box.left - origin.left + box.width * strip.tip, y: box.top - origin.top + box.height / 2, box };
    };
    const source = tipOf(leader);
    return grown.map((strip) => {
      const to = tipOf(strip);
      const over = { x: (source.x + to.x) / 2, y: Math.min(source.y, to.y) - to.box.height * 1.3 };
      const from = strip === leader ? { x: to.x + 24, y: over.y } : source;
      const record = h("i", "record");
      record.style.offsetPath = `path("M${from.x} ${from.y} Q${over.x} ${over.y} ${to.x} ${to.y}")`;
      const timing = strip === leader ? { duration: FLIGHT_MS / 2 } : { duration: FLIGHT_MS, delay: FLIGHT_MS / 4 };
      return () => {
        this.element.append(record);
        const way = { offsetDistance: ["0%", "100%"], opacity: [0.4, 1, 1, 1, 0.4] };
        record.animate(way, { ...timing, easing: "ease-in-out" }).onfinish = () => record.remove();
      };
    });
  }
}
