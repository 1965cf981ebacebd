// What can be worked out from a recording: its pace, where its steps end, and its charts.
/** @import { Recording, Moment } from "./api" */
/** @import { Chosen } from "./strip" */
import { cleanedIn, sampleOf } from "./charts.js";
import { extentOf } from "./scale.js";
import { nameOf } from "./words.js";

/** About 350 words a minute: the text stays on show while the step plays. */
const MS_PER_CHARACTER = 28;
const CHANGE_MS = 450;
/** However much changes while one line runs, it is shown within this time. */
const LONGEST_LINE_MS = 6000;

export class Timeline {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.lines = recording.steps.flatMap((step) => step.lines);
    this.last = recording.moments.length - 1;
    /** The greatest extent of each partition. @type {Map<string, number>} */
    this.peaks = new Map();
    for (const partition of recording.frames.flatMap((frame) => frame.partitions)) {
      this.peaks.set(nameOf(partition), Math.max(this.peaks.get(nameOf(partition)) ?? 0, extentOf(partition)));
    }
    let [cleaned, counted] = [0, 0];
    this.samples = recording.moments.map((moment, index) => {
      cleaned += cleanedIn(recording.events.slice(counted, moment.events));
      counted = moment.events;
      return sampleOf(this.frame(index), cleaned);
    });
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

  /** The last moment of a step, or the very first if there is no such step. @param {number} step */
  endOf(step) {
    return Math.max(
      0,
      this.recording.moments.findLastIndex((moment) => moment.step <= step),
    );
  }

  /** How long a moment stays, at normal speed. @param {number} index */
  dwell(index) {
    const moment = this.moment(index);
    const before = this.recording.moments[index - 1];
    const line = this.lines[moment.typed - 1];
    if (moment.step !== before?.step)
      return Math.min(
        index ? 5000 : 1500,
        900 + (this.recording.steps[moment.step]?.text.length ?? 0) * MS_PER_CHARACTER,
      );
    if (line && moment.typed > before.typed)
      return Math.min(5000, 600 + (line.say.length + line.line.length / 3) * MS_PER_CHARACTER);
    if (line && moment.ended > before.ended) return Math.min(3000, 700 + line.output.length * 4);
    const alike = this.recording.moments.filter((it) => it.typed === moment.typed && it.ended === moment.ended).length;
    return Math.min(CHANGE_MS, LONGEST_LINE_MS / alike);
  }

  /**
   * How many lines to replay to find a segment that a moment shows. A replay stops only where a line ends.
   * @param {number} index @param {Chosen} chosen
   */
  linesFor(index, { partition, broker, block }) {
    const { ended } = this.moment(index);
    /** @param {number} lines */
    const bytesAfter = (lines) =>
      this.recording.frames[this.recording.moments.find((moment) => moment.ended >= lines)?.frame ?? -1]?.partitions
        .find((it) => nameOf(it) === partition)
        ?.replicas.find((it) => it.broker === broker)
        ?.segments.find((it) => it.base_offset === block.base)?.bytes;
    return bytesAfter(ended) === block.bytes || bytesAfter(ended + 1) === undefined ? ended : ended + 1;
  }
}
