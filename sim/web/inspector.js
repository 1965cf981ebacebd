// A segment from inside: its batches and records, its bytes field by field, and why it is still there.
/** @import { Batch, Field, SegmentPage, Shown } from "./api" */
/** @import { Child } from "./dom" */
/** @import { Chosen } from "./strip" */
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { counted, printable, prose, reason, size, timestamp } from "./words.js";

/** @param {string[]} heads @param {Child[][]} rows */
function table(heads, rows) {
  const head = h("thead", {}, h("tr", {}, ...heads.map((text) => h("th", { scope: "col" }, text))));
  return h(
    "table",
    {},
    head,
    h("tbody", {}, ...rows.map((cells) => h("tr", {}, ...cells.map((it) => h("td", {}, it))))),
  );
}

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

/** @param {Batch} batch @param {boolean} open */
function batchView(batch, open) {
  const offsets =
    batch.last_offset === batch.base_offset ? batch.base_offset : `${batch.base_offset}–${batch.last_offset}`;
  const facts = [
    counted(batch.count, "record"),
    size(batch.bytes),
    `epoch ${batch.leader_epoch}`,
    `codec ${batch.codec}`,
  ];
  const records = batch.records.map(({ offset, timestamp: at, key, value, headers }) => [
    String(offset),
    key ? datum(key) : h("small", {}, "no key"),
    h(
      "span",
      {},
      value ? datum(value) : h("span", "trouble", "† tombstone"),
      headers > 0 && h("small", {}, ` · ${counted(headers, "header")}`),
    ),
    h("small", {}, timestamp(at)),
  ]);
  const bytes = h("details", { open }, h("summary", {}, "Bytes"));
  const draw = () => bytes.childElementCount === 1 && bytes.append(...bytesOf(batch));
  bytes.ontoggle = draw;
  if (open) draw();
  const unseen = batch.count - batch.records.length;
  return h(
    "article",
    "batch",
    h(
      "h3",
      {},
      `Batch ${offsets} `,
      h("small", {}, facts.join(" · ")),
      " ",
      !batch.crc_ok && h("span", "trouble", "bad checksum"),
    ),
    batch.problem !== null && h("p", "failure", printable(batch.problem)),
    records.length > 0 && table(["Offset", "Key", "Value", "Timestamp"], records),
    unseen > 0 && !batch.problem && h("small", {}, `And ${counted(unseen, "more record")}.`),
    bytes,
  );
}

/** @param {Chosen} chosen */
function heading({ partition, broker, block }) {
  return `Segment ${block.base} of ${partition} on broker-${broker}`;
}

/** @param {Chosen} chosen @param {(from: number) => Promise<SegmentPage>} read */
export function inspect(chosen, read) {
  const file = h("p", "file", "Reading…");
  const batches = h("div");
  const end = h("div", { role: "status" });
  const why = h("pre");
  const contents = h("section", { tabIndex: 0, ariaLabel: "Batches" }, file, batches, end);
  const beside = h(
    "section",
    { className: "why", tabIndex: 0, ariaLabel: "Why" },
    h("h3", {}, h("code", {}, `$ why ${chosen.partition}`)),
    why,
  );
  const dialog = openDialog(heading(chosen), h("div", "inspection", contents, beside));
  dialog.classList.add("wide");

  /** @param {number} from */
  async function load(from) {
    try {
      const page = await read(from);
      fill(file, h("code", {}, page.file), ` · ${size(page.bytes)} · ${chosen.active ? "active" : "sealed"}`);
      why.textContent = printable(page.why);
      batches.append(...page.batches.map((batch, index) => batchView(batch, from === 0 && index === 0)));
      const { next } = page;
      const more = () => {
        contents.focus({ preventScroll: true });
        fill(end, "Reading…");
        load(next ?? 0);
      };
      fill(
        end,
        page.bytes === 0 && h("p", {}, "This segment is empty."),
        page.damage !== null && h("p", "failure", printable(page.damage)),
        next !== null && h("button", { onclick: more }, "More batches"),
      );
    } catch (error) {
      file.hidden = from === 0;
      fill(end, h("p", "failure", reason(error)));
    }
  }
  load(0);
  return dialog;
}

/** A recording knows a segment only from outside. @param {Chosen} chosen */
export function describe(chosen) {
  const { base, end, bytes } = chosen.block;
  const span = end !== null && end > base ? `, and spans offsets ${base} to ${end - 1}` : "";
  const facts = `It is ${chosen.active ? "active" : "sealed"}, holds ${size(bytes)}${span}.`;
  openDialog(
    heading(chosen),
    ...prose(`${facts}\n\nThis page is a recording. \`tercet play\` shows the records and bytes too.`),
  );
}
