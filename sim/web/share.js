// The Share dialog: a link to this step or this cluster, the exported page, and the snippet that embeds it.
/** @import { Opening, Recording } from "./api" */
import { openDialog, report } from "./dialogs.js";
import { download, h } from "./dom.js";
import { linkTo, linkToCluster } from "./link.js";
import { LONG_LIMIT_MS, isStaticSite, request } from "./server.js";
import { prose } from "./words.js";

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

/** @param {string} source @param {string} title */
function snippet(source, title) {
  const frame = `<iframe src="${attribute(source)}" title="${attribute(title)}" width="100%" height="520" style="border:0"></iframe>`;
  return copyable("Snippet to embed", frame, 4);
}

/** @param {string} hash */
function address(hash) {
  return location.href.replace(/#.*/s, "") + hash;
}

/** @param {Opening} opening @param {string} title */
export function shareCluster(opening, title) {
  const link = address(linkToCluster(opening));
  const where = isStaticSite ? "" : " It works wherever `tercet play` runs on this port.";
  openDialog(
    "Share",
    copyable("Link to this cluster", link, 4),
    ...prose(`The link holds the seed, and each line with its time. Whoever opens it sees the same cluster.${where}`),
    isStaticSite && snippet(link, title),
  );
}

/** @param {Recording} recording @param {number} step From 1. @param {boolean} exported Whether this page is the export. */
export function shareStep(recording, step, exported) {
  const hash = linkTo(recording, step);
  const file = `${stemOf(recording)}.html`;
  const needsExport = !exported && !isStaticSite;
  const save = () =>
    request("export", { scenario: recording.name, seed: recording.seed }, LONG_LIMIT_MS)
      .then(async (response) => download(file, await response.blob()))
      .catch((error) => {
        dialog.close();
        report(error);
      });
  const dialog = openDialog(
    "Share",
    copyable("Link to this step", address(hash), 2),
    needsExport && h("p", {}, "The export is one file that needs no server. Put it beside the page that embeds it."),
    needsExport && h("p", {}, h("button", { className: "primary", onclick: save }, `Download ${file}`)),
    snippet(needsExport ? file + hash : address(hash), recording.title),
  );
}
