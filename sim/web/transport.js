// The bar with play, pause, speed, the steps and the scrubber.
/** @import { Frame } from "./api" */
import { byId, fill, h, setText, typedById } from "./dom.js";
import { elapsed } from "./words.js";

export const scrubber = typedById("scrubber", HTMLInputElement);
export const speedMenu = typedById("speed", HTMLSelectElement);

export function speed() {
  return Number(speedMenu.value);
}

/** @param {boolean} playing */
export function showPlaying(playing) {
  const button = byId("play");
  button.title = button.ariaLabel = playing ? "Pause playback" : "Play";
  button.classList.toggle("playing", playing);
}

/** @param {string} text */
export function showClock(text) {
  setText(byId("clock"), text);
}

/** @param {number} ms Since the start. @param {Frame} frame */
export function clockText(ms, { warped_ms }) {
  return elapsed(ms) + (warped_ms ? `, warped by ${elapsed(warped_ms)}` : "");
}

/** @param {number} last @param {number[]} stops The moment of each step. */
export function markTrack(last, stops) {
  scrubber.max = String(last);
  const ticks = stops
    .filter((stop) => stop < last)
    .map((stop) => {
      const tick = h("i");
      tick.style.left = `${(stop / last) * 100}%`;
      return tick;
    });
  fill(byId("ticks"), ...ticks);
}

/** @param {number} position @param {string} words */
export function showPosition(position, words) {
  scrubber.value = String(position);
  scrubber.ariaValueText = words;
  byId("track").style.setProperty("--played", `${(position / (Number(scrubber.max) || 1)) * 100}%`);
}
