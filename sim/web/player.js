// Plays a recording. All of it is in the page, so nothing here asks the server.
/** @import { Recording } from "./api" */
/** @import { Views } from "./workspace" */
import { showCharts } from "./charts.js";
import { withCuts } from "./cuts.js";
import { byId, h, redraw } from "./dom.js";
import { Timeline } from "./recording.js";
import { KEPT_EVENTS, showEvents } from "./journal.js";
import { linkTo, showLink } from "./link.js";
import { tellStory } from "./story.js";
import { markTrack, showClock, showPlaying, showPosition, speed } from "./transport.js";
import { elapsed, phrase, printable } from "./words.js";

export class Player {
  position = 0;
  playing = false;
  #timer = 0;

  /** @param {Recording} recording @param {Views} views @param {(step: number) => void} go What a click on a step does. */
  constructor(recording, views, go) {
    this.timeline = new Timeline(recording);
    this.views = views;
    this.showStep = tellStory(recording, go);
    markTrack(
      this.timeline.last,
      recording.steps.map((_, step) => this.timeline.endOf(step)),
    );
  }

  get moment() {
    return this.timeline.moment(this.position);
  }

  /** Goes to a moment, and stays there. @param {number} position */
  seek(position) {
    this.pause();
    this.#show(position);
  }

  back() {
    this.seek(this.timeline.endOf(this.moment.step - 1));
  }

  forward() {
    this.seek(this.timeline.endOf(this.timeline.moment(Math.min(this.position + 1, this.timeline.last)).step));
  }

  play() {
    if (this.position === this.timeline.last) this.#show(0);
    this.playing = true;
    showPlaying(true);
    // Whoever presses Play has read what is there.
    this.#advanceIn(Math.min(this.timeline.dwell(this.position), this.position ? 300 : Infinity));
  }

  pause() {
    clearTimeout(this.#timer);
    this.playing = false;
    showPlaying(false);
  }

  /** @param {number} ms */
  #advanceIn(ms) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      if (!document.hidden) this.#show(Math.min(this.position + 1, this.timeline.last));
      if (this.position === this.timeline.last) this.pause();
      else this.#advanceIn(this.timeline.dwell(this.position));
    }, ms / speed());
  }

  /** @param {number} position */
  #show(position) {
    this.position = position;
    const { timeline, moment } = this;
    const { recording, lines } = timeline;
    const { picture, terminal, actions } = this.views;
    const events = recording.events.slice(Math.max(0, moment.events - KEPT_EVENTS), moment.events);
    picture.show(withCuts(timeline.frame(position), events));
    actions?.show(timeline.frame(position));
    terminal.transcript.replay(lines, moment.typed, moment.ended);
    terminal.invite((lines[moment.ended] ?? lines.at(-1))?.prompt ?? "$", "type here to take over");
    showEvents(events);
    showCharts(timeline.samples.slice(0, position + 1), timeline.samples.length);
    this.showStep(moment.step, position === timeline.last);
    const line = lines[moment.typed - 1];
    redraw(byId("caption"), line?.line ?? null, () =>
      line ? [h("span", {}, ...phrase(line.say)), h("code", {}, `$ ${printable(line.line)}`)] : [],
    );
    const step = `Step ${moment.step + 1} of ${recording.steps.length}`;
    showClock(`${step} · ${elapsed(moment.at_ms)}`);
    showPosition(position, `${step}, after ${moment.ended} of ${lines.length} commands`);
    showLink(linkTo(recording, moment.step + 1));
  }
}
