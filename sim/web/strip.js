// One replica in the picture: its role, its segments, its marks and its offsets.
/** @import { Partition, Replica } from "./api" */
/** @import { Block } from "./scale" */
import { h, redraw, setText, stillness } from "./dom.js";
import { term } from "./glossary.js";
import { lacking, placeOf, rightOf } from "./scale.js";
import { nameOf, printable, size } from "./words.js";

/** @typedef {{partition: string, topic_id: string, broker: number, block: Block, active: boolean}} Chosen */

/** Of the groups on one strip, so many are named. */
const NAMED_GROUPS = 3;
/** With this many, the first block may stand for several segments. */
const MOST_SEGMENTS = 64;

/** @param {HTMLElement} element @param {number} left @param {number} [width] */
function place(element, left, width) {
  element.style.left = `${(left * 100).toFixed(2)}%`;
  if (width !== undefined) element.style.width = `${(width * 100).toFixed(2)}%`;
}

/** A broker that disagrees with the controller is shown as what it believes itself to be. @param {Partition} partition @param {Replica} replica */
function roleOf({ leader, isr, adding, removing, eligible }, { broker, leads_in, log_end }) {
  const leaving = removing.includes(broker) ? ", being removed" : "";
  if (leader === broker) {
    const isUntold = leads_in === null && log_end !== null;
    return { kind: "leader", text: isUntold ? "☆ elected, and not yet told" : `★ leader${leaving}` };
  }
  if (leads_in !== null) return { kind: "deposed", text: "★ thinks it leads" };
  if (isr.includes(broker)) return { kind: "in", text: `✓ in ISR${leaving}` };
  if (adding.includes(broker)) return { kind: "in", text: "+ being added" };
  return { kind: "out", text: eligible.includes(broker) ? "✕ out of ISR, eligible" : "✕ out of ISR" };
}

/** @param {Replica["records"][number]} record @param {number | null} committedTo */
function recordChip({ offset, key, value, marker }, committedTo) {
  const content = marker ?? `${key === null ? "" : `${key}=`}${value ?? "†"}`;
  const kind = marker ? "marker" : value === null ? "tombstone" : "";
  // `load` pads its values with dots.
  const text = printable(content)
    .replace(/\s/g, " ")
    .replace(/ \.{2,}…?$/, "…");
  const chip = h("li", kind, h("b", {}, String(offset)), ` ${text}`);
  if (kind === "tombstone") chip.dataset.term = chip.title = kind;
  chip.classList.toggle("above", committedTo !== null && offset >= committedTo);
  return chip;
}

/** The label is shown only if all of it fits. @param {"b" | "small"} tag @param {string} text */
function label(tag, text) {
  return h("span", "fit", h(tag, {}, text));
}

/** @param {Replica} replica @param {boolean} leads */
function troubleOf(replica, leads) {
  if (replica.broker_state !== "running") return replica.broker_state;
  if (replica.failure) return "failed";
  if (replica.cut_to !== undefined) return `truncated to ${replica.cut_to}`;
  return replica.stalled && !leads ? "stalled" : "";
}

/** @param {Replica} replica */
function transactionsOf({ open_transactions: open, last_stable_offset: stable }) {
  const oldest = open[0];
  if (!oldest) return "";
  const more = open.length > 1 ? `, and ${open.length - 1} more` : "";
  return `last stable offset ${stable} · producer ${oldest.producer_id} has a transaction open${more}`;
}

/** @param {string} glyph @param {string} name @param {string} text */
function fact(glyph, name, text) {
  const value = h("dd");
  return { value, element: h("div", glyph, h("dt", {}, h("i", `glyph ${glyph}`), term(name, text)), value) };
}

export class Strip {
  /** @type {Map<number, HTMLButtonElement>} */
  #blocks = new Map();
  /** @type {Map<string, HTMLElement>} */
  #groups = new Map();
  #role = h("span", "role");
  #trouble = h("span", "trouble");
  #total = h("span", "total");
  #failure = h("p", "failure");
  #transactions = h("p", "transactions");
  #records = h("ol", { className: "records", ariaLabel: "Last records" });
  #unstable = h("i", "shade unstable");
  #ghosts = h("div", { ariaHidden: "true" });
  #segments = h("div");
  #expired = h("i", "shade expired");
  #cut = h("i", "mark cut");
  #uncommitted = h("i", "shade uncommitted");
  #marks = { start: h("i", "mark start"), watermark: h("i", "mark watermark"), end: h("i", "mark end") };
  #facts = {
    start: fact("start", "log start", "start"),
    watermark: fact("watermark", "high watermark", "high watermark"),
    end: fact("end", "log end", "end"),
  };
  track = h(
    "div",
    "strip",
    this.#ghosts,
    this.#segments,
    this.#expired,
    this.#uncommitted,
    this.#unstable,
    this.#cut,
    ...Object.values(this.#marks),
  );
  /** Where the log ends, as a share of the track. */
  tip = 0;
  /** @type {number | null} */
  logEnd = null;

  /** @param {number} broker @param {(chosen: Chosen) => void} inspect */
  constructor(broker, inspect) {
    this.inspect = inspect;
    const head = h("div", "standing", h("span", "host", `broker-${broker}`), this.#role, this.#trouble, this.#total);
    const facts = h("dl", "offsets", ...Object.values(this.#facts).map((it) => it.element));
    this.element = h(
      "div",
      { className: "replica", role: "group" },
      head,
      this.track,
      facts,
      this.#records,
      this.#transactions,
      this.#failure,
    );
  }

  /** @param {Partition} partition @param {Replica} replica @param {Block[]} blocks @param {Block[]} leaders Empty unless it is behind. @param {number} room For so many records. */
  show(partition, replica, blocks, leaders, room) {
    const role = roleOf(partition, replica);
    this.element.ariaLabel = `${nameOf(partition)} on broker-${replica.broker}`;
    this.element.className = `replica ${role.kind}${replica.broker_state === "running" ? "" : " away"}`;
    setText(this.#role, role.text);
    this.#role.title = replica.leads_in === null ? "" : `It believes that it leads in epoch ${replica.leads_in}`;
    setText(this.#trouble, troubleOf(replica, role.kind === "leader"));
    setText(this.#failure, printable(replica.failure ?? ""));
    setText(this.#transactions, transactionsOf(replica));
    const bytes = size(blocks.reduce((sum, block) => sum + block.bytes, 0));
    const isBehind = role.kind !== "leader" && role.kind !== "deposed" && replica.lag !== 0;
    setText(this.#total, isBehind ? `lag ${replica.lag ?? "?"} · ${bytes}` : bytes);
    const { high_watermark } = replica;
    const records = replica.records.slice(-room);
    const hasMore = replica.has_earlier_records || records.length < replica.records.length;
    redraw(this.#records, [records, hasMore, high_watermark], () => [
      hasMore && records.length > 0 && h("li", "earlier", "…"),
      ...records.map((record) => recordChip(record, high_watermark)),
    ]);
    this.#showBlocks(partition, replica, blocks);
    this.#showGhosts(lacking(blocks, leaders), blocks);
    this.#showMarks(replica, blocks);
    this.#showGroups(
      replica.broker === (partition.leader ?? partition.replicas[0]?.broker) ? partition.groups : [],
      blocks,
    );
    this.tip = rightOf(blocks);
    this.logEnd = replica.log_end;
  }

  /** @param {Partition} partition @param {Replica} replica @param {Block[]} blocks */
  #showBlocks(partition, replica, blocks) {
    for (const [base, element] of this.#blocks) {
      if (blocks.some((block) => block.base === base)) continue;
      this.#blocks.delete(base);
      this.#drop(element, base > (blocks.at(-1)?.base ?? Infinity));
    }
    /** @type {HTMLElement | null} */
    let before = null;
    for (const block of blocks) {
      const active = block === blocks.at(-1);
      let element = this.#blocks.get(block.base);
      if (!element) {
        element = h("button", { tabIndex: -1 }, label("b", String(block.base)), " ", label("small", ""));
        this.#blocks.set(block.base, element);
        if (before) before.after(element);
        else this.#segments.prepend(element);
      }
      before = element;
      const chosen = {
        partition: nameOf(partition),
        topic_id: partition.topic_id,
        broker: replica.broker,
        block,
        active,
      };
      element.onclick = () => this.inspect(chosen);
      // A segment may be too narrow for a finger, and the inspector leads from this one to all others.
      if (active) this.track.onclick = ({ target }) => target === this.track && this.inspect(chosen);
      const merged = blocks.length >= MOST_SEGMENTS && block === blocks[0];
      const name = merged ? `Segments from ${block.base} to before ${block.end}` : `Segment ${block.base}`;
      const title = `${name}, ${size(block.bytes)}, ${active ? "active" : "sealed"}`;
      if (element.title !== title) element.title = element.ariaLabel = title;
      if (element.lastChild?.firstChild) setText(element.lastChild.firstChild, size(block.bytes));
      // Compaction leaves gaps, so there the offsets do not tell how many records there are.
      const records = partition.compacted || block.end === null ? 0 : block.end - block.base;
      const countable = records > 1 && block.width / records > 0.018;
      element.style.backgroundSize = countable ? `${100 / records}% 100%` : "";
      element.className = `segment ${active ? "active" : "sealed"}${countable ? " countable" : ""}`;
      place(element, block.left, block.width);
    }
  }

  /** Retention lets a block fall, and truncation cuts it from the right. @param {HTMLElement} element @param {boolean} cut */
  #drop(element, cut) {
    if (element === document.activeElement) element.closest("#picture")?.dispatchEvent(new Event("orphaned"));
    if (stillness.matches || this.#segments.childElementCount > 80) return element.remove();
    element.inert = true;
    element.ariaHidden = "true";
    const gone = cut
      ? { clipPath: ["inset(0)", "inset(0 100% 0 0)"] }
      : { transform: ["none", "translateY(70%) rotate(-5deg)"] };
    element.animate({ ...gone, opacity: [1, 0] }, { duration: 550, easing: "ease-in" }).onfinish = () =>
      element.remove();
  }

  /** @param {Block[]} ghosts @param {Block[]} blocks */
  #showGhosts(ghosts, blocks) {
    redraw(this.#ghosts, ghosts, () =>
      ghosts.map(({ base, left, width }) => {
        const ghost = h("span", "ghost", base > (blocks.at(-1)?.base ?? -1) && label("b", String(base)));
        place(ghost, left, width);
        return ghost;
      }),
    );
  }

  /** @param {Replica} replica @param {Block[]} blocks */
  #showMarks(replica, blocks) {
    const offsets = { start: replica.log_start, watermark: replica.high_watermark, end: replica.log_end };
    for (const name of /** @type {const} */ (["start", "watermark", "end"])) {
      const offset = offsets[name];
      setText(this.#facts[name].value, String(offset ?? "?"));
      this.#marks[name].hidden = offset === null;
      place(this.#marks[name], placeOf(blocks, offset ?? 0));
    }
    this.#cut.hidden = replica.cut_to === undefined;
    place(this.#cut, placeOf(blocks, replica.cut_to ?? 0));
    /** @param {HTMLElement} element @param {number | null} from @param {number | null} to */
    const shade = (element, from, to) => {
      const left = placeOf(blocks, from ?? 0);
      place(element, left, from === null || to === null ? 0 : Math.max(0, placeOf(blocks, to) - left));
    };
    shade(this.#expired, blocks[0]?.base ?? null, replica.log_start);
    shade(this.#uncommitted, replica.high_watermark, replica.log_end);
    shade(this.#unstable, replica.last_stable_offset, replica.high_watermark);
  }

  /** @param {Partition["groups"]} groups @param {Block[]} blocks */
  #showGroups(groups, blocks) {
    for (const [name, pin] of this.#groups) {
      if (groups.some((it) => it.group === name)) continue;
      pin.remove();
      this.#groups.delete(name);
    }
    groups.forEach(({ group, offset }, index) => {
      const pin = this.#groups.get(group) ?? this.track.appendChild(h("span", "pin", h("span")));
      this.#groups.set(group, pin);
      const left = placeOf(blocks, offset);
      pin.title = `Group ${printable(group)} has committed offset ${offset}`;
      pin.classList.toggle("flipped", left > 0.5);
      pin.style.setProperty("--tier", String(index < NAMED_GROUPS ? index : 0));
      const name = group.length > 18 ? `${group.slice(0, 17)}…` : group;
      if (pin.firstChild) setText(pin.firstChild, index < NAMED_GROUPS ? `${printable(name)} ${offset}` : "");
      place(pin, left);
    });
  }
}
