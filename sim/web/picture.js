// The cluster picture: controllers, faults, brokers, and those rows that are near the viewport.
/** @import { Fault, Frame, Partition } from "./api" */
/** @import { Chosen } from "./strip" */
import { byId, h, redraw, setText, typedById } from "./dom.js";
import { term } from "./glossary.js";
import { Row, troublesOf } from "./row.js";
import { counted, nameOf, printable } from "./words.js";

/** With less room than this for each broker, replicas go one above the other. */
const LEAST_COLUMN_PX = 150;
const ROOMY_ROWS = 3;
const INTERNAL_TOPICS = ["__consumer_offsets", "__transaction_state", "__share_group_state"];
const FLOWING_ROWS = 8;

/** @param {Frame["controllers"][number]} controller */
function controllerChip({ id, state, active }) {
  const well = state === "running";
  const standing = well ? (active ? "★ active" : "standby") : state;
  const kind = well ? (active ? "active" : "") : "away";
  return h(
    "li",
    kind,
    h("b", {}, h("span", "long", "controller-"), h("span", "short", "c"), `${id} `),
    h("span", well ? "" : "trouble", standing),
  );
}

/** @param {Frame["brokers"][number]} broker */
function brokerHead({ id, rack, state, fenced }) {
  const standing = h("span", state === "running" ? "state" : "trouble", state);
  const name = h("h2", {}, `broker-${id}`, rack !== null && h("small", {}, ` rack ${printable(rack)}`));
  const head = h("div", "broker", name, " ", standing, " ", fenced && h("span", "trouble", term("fenced")));
  head.dataset.broker = String(id);
  return head;
}

export class Picture {
  #element = byId("picture");
  #list = byId("rows");
  #filter = typedById("filter", HTMLInputElement);
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {Map<Element, {row: Row, partition: Partition, near: boolean}>} */
  #entries = new Map();
  /** @type {Frame | null} */
  #frame = null;
  /** The greatest extent of each partition, where the future is known. @type {Map<string, number>} */
  #peaks = new Map();
  #width = Infinity;
  #nearness = new IntersectionObserver((changes) => this.#approach(changes), {
    root: this.#element,
    rootMargin: "240px",
  });

  /** @param {(chosen: Chosen) => void} inspect @param {((fault: Fault) => void) | null} heal */
  constructor(inspect, heal) {
    this.inspect = inspect;
    this.heal = heal;
    this.#filter.oninput = () => this.#frame && this.show(this.#frame);
    this.#element.onkeydown = (event) => this.#move(event);
    this.#element.addEventListener("orphaned", () => this.#element.focus());
    new ResizeObserver(([change]) => {
      this.#width = change?.borderBoxSize[0]?.inlineSize || Infinity;
      requestAnimationFrame(() => this.#arrange());
    }).observe(this.#element, { box: "border-box" });
  }

  /** @param {Map<string, number>} peaks */
  reset(peaks) {
    this.#peaks = peaks;
    this.#filter.value = "";
    this.#keepOnly(new Set());
  }

  /** @param {Frame} frame */
  show(frame) {
    this.#frame = frame;
    this.#showNodes(frame);
    const wanted = this.#filter.value.trim().toLowerCase();
    const partitions = frame.partitions.filter((it) =>
      [nameOf(it), ...troublesOf(it)].some((word) => word.toLowerCase().includes(wanted)),
    );
    // The coordinators' own logs matter less than the topics, so they do not make those smaller.
    const topical = partitions.filter((partition) => !INTERNAL_TOPICS.includes(partition.topic)).length;
    const count = topical || partitions.length;
    this.#element.dataset.density = count > ROOMY_ROWS ? "compact" : count > 1 ? "medium" : "large";
    this.#filter.hidden = frame.partitions.length <= ROOMY_ROWS && !wanted;
    this.#keepOnly(new Set(partitions.map(nameOf)));

    let next = this.#list.firstElementChild;
    partitions.forEach((partition, index) => {
      const row = this.#rows.get(nameOf(partition)) ?? this.#add(partition, index);
      if (row.element === next) next = next.nextElementSibling;
      else this.#list.insertBefore(row.element, next);
      row.element.classList.toggle("compact", count > ROOMY_ROWS || (topical > 0 && index >= topical));
      const entry = this.#entries.get(row.element);
      if (entry) entry.partition = partition;
    });
    this.#drawNear();

    const more = frame.more_partitions ? `${counted(frame.more_partitions, "more partition")} cannot be shown.` : "";
    const none = wanted ? `No partition's name or trouble holds "${printable(wanted)}".` : "No topics yet.";
    setText(byId("rest"), partitions.length ? more : `${none} ${more}`);
  }

  /** @param {Frame} frame */
  #showNodes({ controllers, brokers, faults }) {
    redraw(byId("controllers"), controllers, () => controllers.map(controllerChip));
    redraw(byId("brokers"), brokers, () => brokers.map(brokerHead));
    redraw(byId("columns"), brokers, () => brokers.map(({ state }) => h("div", state === "running" ? "" : "away")));
    this.#arrange();
    const healing = byId("faults").contains(document.activeElement);
    redraw(byId("faults"), faults, () =>
      faults.map((fault) => {
        const text = printable(fault.text);
        const onclick = () => this.heal?.(fault);
        const heal =
          this.heal && h("button", { ariaLabel: `Heal ${text}`, title: `heal ${fault.id}`, onclick }, "Heal");
        return h("li", {}, h("code", { title: text }, text), heal);
      }),
    );
    if (healing && document.activeElement === document.body) this.#element.focus();
  }

  #arrange() {
    const brokers = this.#frame?.brokers.length ?? 1;
    this.#element.style.setProperty("--brokers", String(brokers));
    this.#element.classList.toggle("stacked", this.#width < Math.max(520, (brokers + 1) * LEAST_COLUMN_PX));
  }

  /** @param {Partition} partition @param {number} index */
  #add(partition, index) {
    const row = new Row(this.inspect);
    this.#rows.set(nameOf(partition), row);
    // The first rows do not wait for the observer, so that the picture is whole when it is first painted.
    this.#entries.set(row.element, { row, partition, near: index < FLOWING_ROWS });
    this.#nearness.observe(row.element);
    return row;
  }

  /** @param {Set<string>} names */
  #keepOnly(names) {
    for (const [name, { element }] of this.#rows) {
      if (names.has(name)) continue;
      this.#nearness.unobserve(element);
      this.#entries.delete(element);
      this.#rows.delete(name);
      element.remove();
    }
  }

  /** @param {IntersectionObserverEntry[]} changes */
  #approach(changes) {
    for (const { target, isIntersecting, boundingClientRect } of changes) {
      const entry = this.#entries.get(target);
      if (!entry) continue;
      entry.near = isIntersecting || this.#entries.size <= FLOWING_ROWS;
      if (!entry.near) entry.row.empty(boundingClientRect.height);
    }
    this.#drawNear();
  }

  #drawNear() {
    const brokers = this.#frame?.brokers.map((broker) => broker.id) ?? [];
    const near = [...this.#entries.values()].filter((entry) => entry.near);
    const isAlone = this.#element.dataset.density === "large";
    for (const { row, partition } of near) row.show(partition, brokers, this.#peaks.get(nameOf(partition)), isAlone);
    const flights = near.flatMap(({ row }) => row.planFlights(this.#entries.size <= FLOWING_ROWS));
    for (const send of flights) send();
  }

  /** The picture is one stop for Tab, however many segments it has. @param {KeyboardEvent} event */
  #move(event) {
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if ((!across && !down) || event.altKey || !(event.target instanceof HTMLElement)) return;
    event.preventDefault();
    /** @param {Element | null | undefined} parent @returns {HTMLElement[]} */
    const segmentsOf = (parent) =>
      [...(parent?.querySelectorAll("button:not([inert])") ?? [])].filter((it) => it instanceof HTMLElement);
    const all = segmentsOf(this.#list);
    const here = event.target;
    if (!all.includes(here)) {
      const { top } = byId("brokers").getBoundingClientRect();
      return (all.find((segment) => segment.getBoundingClientRect().top > top) ?? all[0])?.focus();
    }
    if (across) return all[all.indexOf(here) + across]?.focus();
    const row = here.closest(".row");
    const candidates = segmentsOf(down === 1 ? row?.nextElementSibling : row?.previousElementSibling);
    const { left } = here.getBoundingClientRect();
    /** @param {HTMLElement} segment */
    const distance = (segment) => Math.abs(segment.getBoundingClientRect().left - left);
    candidates.sort((a, b) => distance(a) - distance(b))[0]?.focus();
  }
}
