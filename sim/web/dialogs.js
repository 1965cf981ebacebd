// Notices and modal dialogs.
/** @import { Child } from "./dom" */
import { byId, fill, h } from "./dom.js";
import { printable, reason } from "./words.js";

/** @param {string | null} text Null takes the notice away. @param {Child} [more] */
export function notify(text, more = null) {
  byId("notice").hidden = text === null;
  fill(byId("notice-text"), printable(text ?? "").slice(0, 600), more);
}

/** @param {unknown} error */
export function report(error) {
  notify(reason(error));
}

byId("dismiss").onclick = () => notify(null);

/** Opens a dialog, which removes itself when closed. @param {string} title @param {...Child} content */
export function openDialog(title, ...content) {
  const close = h("button", { ariaLabel: "Close", className: "icon", onclick: () => dialog.close() }, "×");
  const dialog = h("dialog", { ariaLabel: title }, h("header", {}, h("h2", {}, title), close), ...content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {string} verb @param {...Child} content @returns {Promise<boolean>} */
export function ask(title, verb, ...content) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div", "buttons", cancel, h("button", { className: "primary", value: "yes" }, verb));
  const form = h("form", { method: "dialog" }, ...content, buttons);
  const dialog = openDialog(title, form);
  (form.querySelector("input") ?? cancel).focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
