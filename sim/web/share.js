// The Share dialog: a link to this step, the exported page, and the snippet that embeds it.
/** @import { Recording } from "./api" */
import { openDialog, report } from "./dialogs.js";
import { download, h } from "./dom.js";
import { linkTo } from "./link.js";
import { request } from "./server.js";

/** @param {string} text */
function attribute(text) {
  return text.replace(/[&"<>]/g, (character) => `&#${character.charCodeAt(0)};`).replaceAll("&#38;", "&amp;");
}

/** @param {string} name @param {string} value @param {number} rows */
function copyable(name, value, rows) {
  const field = h("textarea", { value, rows, readOnly: true, ariaLabel: name, onfocus: () => field.select() });
  const copy = h("button", { ariaLive: "polite" }, "Copy");
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(value);
      copy.textContent = "Copied";
    } catch {
      // Plain HTTP and most frames have no clipboard.
      field.focus();
      copy.textContent = "Press Ctrl+C";
    }
  };
  return h("div", "copyable", h("label", {}, name, field), copy);
}

/** A name for a file, without its ending. @param {Recording} recording */
export function stemOf(recording) {
  return recording.name.replace(/^.*[/\\]|\.toml$/g, "").replace(/[^\w.-]+/g, "-");
}

/** @param {Recording} recording @param {number} step From 1. @param {boolean} exported Whether this page is the export. */
export function share(recording, step, exported) {
  const hash = linkTo(recording, step);
  const link = location.href.replace(/#.*/s, "") + hash;
  const file = `${stemOf(recording)}.html`;
  const source = attribute(exported ? link : file + hash);
  const snippet = `<iframe src="${source}" title="${attribute(recording.title)}" width="100%" height="520" style="border:0"></iframe>`;
  const save = () =>
    request(`export?${new URLSearchParams({ scenario: recording.name, seed: String(recording.seed) })}`)
      .then(async (response) => download(file, await response.blob()))
      .catch((error) => {
        dialog.close();
        report(error);
      });
  const dialog = openDialog(
    "Share",
    copyable("Link to this step", link, 2),
    !exported && h("p", {}, "The export is one file that needs no server. Put it beside the page that embeds it."),
    !exported && h("p", {}, h("button", { className: "primary", onclick: save }, `Download ${file}`)),
    copyable("Snippet to embed", snippet, 4),
  );
}
