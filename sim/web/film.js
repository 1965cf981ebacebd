// What can be worked out from a film: its pace, where its steps end, and its charts.
/** @import { Film, Shot } from "./api" */
/** @import { Chosen } from "./strip" */
import { cleanedIn, sampleOf } from "./charts.js";
import { extentOf } from "./scale.js";
import { nameOf } from "./words.js";

/** About 350 words a minute: the text stays on show while the step plays. */
const MS_PER_CHARACTER = 28;
const CHANGE_MS = 450;
/** However much changes while one line runs, it is shown within this time. */
const LONGEST_LINE_MS = 6000;

export class Reel {
  /** @param {Film} film */
  constructor(film) {
    this.film = film;
    this.lines = film.steps.flatMap((step) => step.lines);
    this.last = film.shots.length - 1;
    /** The greatest extent of each partition. @type {Map<string, number>} */
    this.peaks = new Map();
    for (const partition of film.frames.flatMap((frame) => frame.partitions)) {
      this.peaks.set(nameOf(partition), Math.max(this.peaks.get(nameOf(partition)) ?? 0, extentOf(partition)));
    }
    let [cleaned, counted] = [0, 0];
    this.samples = film.shots.map((shot, index) => {
      cleaned += cleanedIn(film.events.slice(counted, shot.events));
      counted = shot.events;
      return sampleOf(this.frame(index), cleaned);
    });
  }

  /** @param {number} index @returns {Shot} */
  shot(index) {
    const shot = this.film.shots[index];
    if (!shot) throw new Error(`${this.film.name} has nothing to show: it has no steps.`);
    return shot;
  }

  /** @param {number} index */
  frame(index) {
    const frame = this.film.frames[this.shot(index).frame];
    if (!frame) throw new Error(`The recording of ${this.film.name} is incomplete.`);
    return frame;
  }

  /** The last shot of a step, or the very first if there is no such step. @param {number} step */
  endOf(step) {
    return Math.max(
      0,
      this.film.shots.findLastIndex((shot) => shot.step <= step),
    );
  }

  /** How long a shot stays, at normal speed. @param {number} index */
  dwell(index) {
    const shot = this.shot(index);
    const before = this.film.shots[index - 1];
    const line = this.lines[shot.typed - 1];
    if (shot.step !== before?.step)
      return Math.min(index ? 5000 : 1500, 900 + (this.film.steps[shot.step]?.text.length ?? 0) * MS_PER_CHARACTER);
    if (line && shot.typed > before.typed)
      return Math.min(5000, 600 + (line.say.length + line.line.length / 3) * MS_PER_CHARACTER);
    if (line && shot.ended > before.ended) return Math.min(3000, 700 + line.output.length * 4);
    const alike = this.film.shots.filter((it) => it.typed === shot.typed && it.ended === shot.ended).length;
    return Math.min(CHANGE_MS, LONGEST_LINE_MS / alike);
  }

  /**
   * How many lines to replay to find a segment that a shot shows. A replay stops only where a line ends.
   * @param {number} index @param {Chosen} chosen
   */
  linesFor(index, { partition, broker, block }) {
    const { ended } = this.shot(index);
    /** @param {number} lines */
    const bytesAfter = (lines) =>
      this.film.frames[this.film.shots.find((shot) => shot.ended >= lines)?.frame ?? -1]?.partitions
        .find((it) => nameOf(it) === partition)
        ?.replicas.find((it) => it.broker === broker)
        ?.segments.find((it) => it.base_offset === block.base)?.bytes;
    return bytesAfter(ended) === block.bytes || bytesAfter(ended + 1) === undefined ? ended : ended + 1;
  }
}
