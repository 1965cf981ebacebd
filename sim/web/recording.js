// What can be worked out from a recording: its pace, when its lines end, and how to get back to a moment.
/** @import { Moment, Opening, Recording } from "./api" */
import { extentOf } from "./scale.js";
import { nameOf } from "./words.js";

/** About 200 words a minute. */
const MS_PER_CHARACTER = 50;
const CHANGE_MS = 450;
/** However much changes while one line runs, it is shown within this time. */
const LONGEST_LINE_MS = 6000;
/** For the picture that a step's text describes. */
const LEAST_LOOK_MS = 3000;

export class Timeline {
  /** For each line, the moment at which it ends. @type {Map<number | null, number>} */
  #ends;
  #dwells;

  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.lines = recording.steps.flatMap((step) => step.lines);
    this.last = recording.moments.length - 1;
    /** The moment of each step. */
    this.stops = recording.steps.map((step) => step.moment);
    /** The greatest extent of each partition. @type {Map<string, number>} */
    this.peaks = new Map();
    for (const partition of recording.frames.flatMap((frame) => frame.partitions)) {
      this.peaks.set(nameOf(partition), Math.max(this.peaks.get(nameOf(partition)) ?? 0, extentOf(partition)));
    }
    this.samples = recording.moments.map((_, index) => this.frame(index).totals);
    this.#ends = new Map(recording.moments.map((moment, index) => [moment.ends, index]));
    this.#dwells = this.#pace();
  }

  /** @param {number} index @returns {Moment} */
  moment(index) {
    const moment = this.recording.moments[index];
    if (!moment) throw new Error(`${this.recording.name} has nothing to show: it has no steps.`);
    return moment;
  }

  /** @param {number} index */
  frame(index) {
    const frame = this.recording.frames[this.moment(index).frame];
    if (!frame) throw new Error(`The recording of ${this.recording.name} is incomplete.`);
    return frame;
  }

  /** @param {number} line @param {number} index */
  hasEnded(line, index) {
    return (this.#ends.get(line) ?? Infinity) <= index;
  }

  /** @param {number} index */
  promptAt(index) {
    const own = this.lines.map((line) => ((line.terminal ?? 1) === 1 ? line.prompt : ""));
    return own.slice(this.moment(index).typed).find(Boolean) ?? own.findLast(Boolean) ?? "$";
  }

  /** How long a moment stays, at normal speed. @param {number} index */
  dwell(index) {
    return this.#dwells[index] ?? 0;
  }

  /** A step's lines play while its text is read, and its own moment then stays until the reader has finished. */
  #pace() {
    const { moments, steps } = this.recording;
    const perLine = Map.groupBy(moments, (moment) => moment.typed);
    let spent = 0;
    return moments.map((moment, index) => {
      const [before, step] = [moments[index - 1], steps[moment.step]];
      const [typed, ended] = [this.lines[moment.typed - 1], this.lines[moment.ends ?? -1]];
      let ms = Math.min(CHANGE_MS, LONGEST_LINE_MS / (perLine.get(moment.typed)?.length ?? 1));
      if (moment.step !== before?.step) [spent, ms] = [0, 2000];
      else if (typed && moment.typed > before.typed)
        ms = 700 + (typed.say.length + typed.line.length / 8) * MS_PER_CHARACTER;
      else if (ended) ms = Math.min(3000, 700 + ended.output.length * 4);
      const reading = ((step?.title.length ?? 0) + (step?.text.length ?? 0)) * MS_PER_CHARACTER;
      if (index === step?.moment) ms = Math.max(ms, LEAST_LOOK_MS, reading + LEAST_LOOK_MS - spent);
      spent += ms;
      return ms;
    });
  }

  /**
   * How to get a cluster as it is at a moment.
   * @param {number} index @param {boolean} toLook Otherwise it is to be used, and so is taken back to before a line that is running.
   * @returns {Opening}
   */
  openingAt(index, toLook) {
    const { name: scenario, seed } = this.recording;
    const { typed: lines, at_ms } = this.moment(index);
    const last = this.lines[lines - 1];
    const opening = { scenario, seed, lines, typed: [], until_ms: at_ms };
    if (!last || last.terminal || this.hasEnded(lines - 1, index)) return opening;
    const isUnderWay = toLook && at_ms > last.at_ms;
    return isUnderWay ? { ...opening, cuts_short: true } : { ...opening, lines: lines - 1, until_ms: last.at_ms };
  }

  /** The moment from which that opening would take over. @param {Opening} opening */
  positionOf({ lines }) {
    const index = this.recording.moments.findIndex(
      (moment, at) =>
        moment.typed >= lines && (this.lines[lines - 1]?.terminal || !lines || this.hasEnded(lines - 1, at)),
    );
    return index < 0 ? this.last : index;
  }
}
