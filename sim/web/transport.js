// The bar with play, pause, speed, the steps and the scrubber.
import { byId, fill, h, setText, typedById } from "./dom.js";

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

/** @param {number} last @param {number[]} ends Where each step ends. */
export function markTrack(last, ends) {
  scrubber.max = String(last);
  const ticks = ends.slice(0, -1).map((end) => {
    const tick = h("i");
    tick.style.left = `${(end / last) * 100}%`;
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
