// A segment from inside: its batches and records, its bytes field by field, and why it is still there.
/** @import { Batch, Field, SegmentPage, SegmentQuery, Shown, StoredRecord } from "./api" */
/** @import { Child } from "./dom" */
/** @import { Session } from "./session" */
/** @import { Chosen } from "./strip" */
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { counted, printable, prose, reason, size, timestamp } from "./words.js";

const REWRITTEN = "This file has been compacted or truncated since it was opened, so it is shown anew from its start.";

/** @param {Shown} shown */
function datum({ text, binary, bytes, cut }) {
  const note = [binary && "binary", cut && `cut short, of ${size(bytes)}`, bytes === 0 && "empty"]
    .filter(Boolean)
    .join(", ");
  return h(
    "span",
    {},
    h("code", "datum", printable(text) + (cut ? "…" : "")),
    note !== "" && h("small", {}, ` ${note}`),
  );
}

/** @param {Field} field */
function fieldBox({ name, position, bytes, hex, value }) {
  const shown = hex.split(" ").length < bytes ? `${hex} …` : hex;
  const title = `${counted(bytes, "byte")} at position ${position}`;
  return h("li", { title }, h("code", {}, shown), h("span", {}, `${name} `, h("b", {}, printable(value))));
}

/** @param {Batch} batch */
function bytesOf(batch) {
  return [...new Set(batch.fields.map((field) => field.record))].flatMap((record) => {
    const fields = batch.fields.filter((field) => field.record === record);
    const offset = record === null ? undefined : batch.records[record]?.offset;
    const name = offset === undefined ? "A record" : `Offset ${offset}`;
    const title = `${record === null ? "Batch header" : name}, from byte ${fields[0]?.position}`;
    return [h("h4", {}, title), h("ol", record === null ? "bytes" : "bytes of-record", ...fields.map(fieldBox))];
  });
}

/** @param {StoredRecord} record @param {string | null} marker */
function recordRow({ offset, timestamp: at, key, value, headers, more_headers }, marker) {
  const header = (/** @type {StoredRecord["headers"][number]} */ [name, content]) =>
    h("li", {}, h("small", {}, "header "), datum(name), ": ", content ? datum(content) : h("small", {}, "null"));
  const content = marker ? `${marker} marker` : value ? datum(value) : h("span", "trouble", "† tombstone");
  return h(
    "tr",
    {},
    h("td", {}, String(offset)),
    h("td", {}, key && !marker ? datum(key) : h("small", {}, "no key")),
    h(
      "td",
      {},
      content,
      headers.length > 0 && h("ul", "headers", ...headers.map(header)),
      more_headers > 0 && h("small", {}, `And ${counted(more_headers, "more header")}.`),
    ),
    h("td", {}, h("small", {}, timestamp(at))),
  );
}

/** @param {Batch} batch @param {boolean} open @param {(skip: number) => Promise<Batch | undefined>} readMore */
function batchView(batch, open, readMore) {
  const { anchor, last_offset, count, marker } = batch;
  const offsets = last_offset === anchor.base_offset ? last_offset : `${anchor.base_offset}–${last_offset}`;
  const facts = [counted(count, "record"), size(batch.bytes), `epoch ${batch.leader_epoch}`, `codec ${batch.codec}`];
  const heads = ["Offset", "Key", "Value", "Timestamp"].map((text) => h("th", { scope: "col" }, text));
  const [rows, problem, more] = [h("tbody"), h("p", "failure"), h("button")];
  /** @param {Batch} part */
  const add = (part) => {
    rows.append(...part.records.map((record) => recordRow(record, marker)));
    problem.textContent = printable(part.problem ?? "");
    more.hidden = part.problem !== null || !part.records.length || rows.childElementCount >= count;
    more.textContent = `More records (${count - rows.childElementCount} left)`;
  };
  add(batch);
  more.onclick = async () => {
    const skip = rows.childElementCount;
    const part = await readMore(skip);
    if (part && rows.childElementCount === skip) add(part);
  };
  const bytes = h("details", { open }, h("summary", {}, "Bytes"));
  const draw = () => bytes.childElementCount === 1 && bytes.append(...bytesOf(batch));
  bytes.ontoggle = draw;
  if (open) draw();
  const checksum = !batch.crc_ok && h("span", "trouble", "bad checksum");
  return h(
    "article",
    "batch",
    h("h3", {}, `Batch ${offsets} `, h("small", {}, facts.join(" · ")), " ", checksum),
    batch.records.length > 0 && h("table", {}, h("thead", {}, h("tr", {}, ...heads)), rows),
    problem,
    more,
    bytes,
  );
}

/** @param {Chosen} chosen */
function heading({ partition, broker }) {
  return `${partition} on broker-${broker}`;
}

/** @param {Chosen} chosen @param {Pick<Session, "ask">} session */
export function inspect(chosen, session) {
  const { broker, partition, topic_id } = chosen;
  const menu = h("select", { ariaLabel: "Segment", onchange: () => load(Number(menu.value)) });
  const [file, note, batches, why] = [h("p", "file"), h("p", "failure"), h("div"), h("pre")];
  const end = h("div", { role: "status" });
  const contents = h(
    "section",
    { tabIndex: 0, ariaLabel: "Batches" },
    h("div", "choice", menu, file),
    note,
    batches,
    end,
  );
  const title = h("h3", {}, h("code", {}, `$ why ${partition}`));
  const beside = h("section", { className: "why", tabIndex: 0, ariaLabel: "Why" }, title, why);
  const dialog = openDialog(heading(chosen), h("div", "inspection", contents, beside));
  dialog.classList.add("wide");

  /** @param {number} base_offset @param {Partial<SegmentQuery>} part @returns {Promise<SegmentPage | undefined>} */
  async function read(base_offset, part) {
    try {
      const page = await session.ask("segment", { broker, partition, topic_id, base_offset, ...part });
      if (!page.is_rewritten) return page;
      show(base_offset, page, true);
      note.textContent = REWRITTEN;
    } catch (error) {
      // What is on show may be of a file that is gone.
      fill(batches);
      fill(file);
      fill(end, h("p", "failure", reason(error)));
    }
  }

  /** @param {number} base @param {Batch["anchor"]} [after] */
  async function load(base, after) {
    fill(end, "Reading…");
    const page = await read(base, { after });
    if (page) show(base, page, !after, after);
  }

  /** @param {number} base @param {SegmentPage} page @param {boolean} isFirst @param {Batch["anchor"]} [after] */
  function show(base, page, isFirst, after) {
    const bases = page.segments.includes(base) ? page.segments : [base, ...page.segments];
    fill(menu, ...bases.map((it) => h("option", { value: String(it), selected: it === base }, `Segment ${it}`)));
    fill(file, h("code", {}, page.file), ` · ${size(page.bytes)} · ${base === bases.at(-1) ? "active" : "sealed"}`);
    why.textContent = printable(page.why);
    if (isFirst) [note.textContent, batches.textContent, contents.scrollTop] = ["", "", 0];
    for (const batch of page.batches) {
      /** @param {number} skip_records */
      const readMore = async (skip_records) => (await read(base, { after: batch.anchor, skip_records }))?.batches[0];
      batches.append(batchView(batch, !batches.childElementCount, readMore));
    }
    const more = () => {
      contents.focus({ preventScroll: true });
      load(base, page.batches.at(-1)?.anchor ?? after);
    };
    fill(
      end,
      page.bytes === 0 && h("p", {}, "This segment is empty."),
      page.damage !== null && h("p", "failure", printable(page.damage)),
      page.has_more && h("button", { onclick: more }, "More batches"),
    );
  }

  load(chosen.block.base);
  return dialog;
}

/** A recording knows a segment only from outside. @param {Chosen} chosen */
export function describe(chosen) {
  const { base, end, bytes } = chosen.block;
  const span = end !== null && end > base ? `, and spans offsets ${base} to ${end - 1}` : "";
  const facts = `Segment ${base} is ${chosen.active ? "active" : "sealed"}, holds ${size(bytes)}${span}.`;
  openDialog(
    heading(chosen),
    ...prose(`${facts}\n\nThis page is a recording. \`tercet play\` shows the records and bytes too.`),
  );
}
