// Numbers and other people's text, made fit to read.
/** @import { Sum } from "./api" */
import { h } from "./dom.js";

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

/** @param {number} ms */
export function elapsed(ms) {
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  const hours = Math.floor(minutes / 60);
  if (hours < 48) return `${hours} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.floor(hours / 24)} days${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

/** @param {number} ms Since 1970. */
export function timeOfDay(ms) {
  return `${new Date(ms).toISOString().slice(11, 19)} UTC`;
}

/** What is unknown is not 0. @param {Sum} sum */
export function amount({ known, is_partial }) {
  const figure = known.toLocaleString("en");
  return is_partial ? (known ? `${figure} or more` : "unknown") : figure;
}

/** A producer may stamp a record with a number that is no date. @param {number} ms */
export function timestamp(ms) {
  const date = new Date(ms);
  return ms < 0 || Number.isNaN(date.getTime())
    ? String(ms)
    : date.toISOString().replace("T", " ").replace("Z", " UTC");
}

/** @param {number} count @param {string} one */
export function counted(count, one, many = `${one}s`) {
  return `${count} ${count === 1 ? one : many}`;
}

/** Shows the characters that would hide text or reorder it. @param {string} text */
export function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/** Backticks mark code. @param {string} text */
export function phrase(text) {
  return printable(text)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** Blank lines part paragraphs. @param {string} text */
export function prose(text) {
  return text
    .split(/\n\s*\n/)
    .filter((part) => part.trim())
    .map((part) => h("p", {}, ...phrase(part)));
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {{topic: string, partition: number}} partition */
export function nameOf(partition) {
  return `${partition.topic}-${partition.partition}`;
}
