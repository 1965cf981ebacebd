// Plays a recording. All of it is in the page, so nothing here asks the server.
/** @import { Recording } from "./api" */
/** @import { Place } from "./catalogue" */
/** @import { Views } from "./workspace" */
import { showCharts } from "./charts.js";
import { withCuts } from "./cuts.js";
import { byId } from "./dom.js";
import { keptEvents, showEvents } from "./journal.js";
import { choosePanel } from "./layout.js";
import { linkTo, showLink } from "./link.js";
import { Timeline } from "./recording.js";
import { KEPT_REQUESTS, showRequests } from "./requests.js";
import { Story } from "./story.js";
import { clockText, markTrack, showClock, showPlaying, showPosition, speed } from "./transport.js";

export class Player {
  position = 0;
  playing = false;
  #timer = 0;
  /** The steps whose question is still to be put, in order. */
  #unasked;

  /** @param {Recording} recording @param {Place | null} place @param {Views} views @param {(step: number) => void} go What a click on a step does. */
  constructor(recording, place, views, go) {
    this.timeline = new Timeline(recording);
    this.path = place?.path ?? null;
    this.views = views;
    this.story = new Story(recording, place, (step) => {
      const isQuestion = step > 0 && step === this.#unasked[0];
      go(isQuestion ? step - 1 : step);
      if (isQuestion) this.forward();
    });
    this.#unasked = recording.steps.flatMap((step, index) => (step.prediction ? [index] : []));
    markTrack(this.timeline.last, this.timeline.stops);
  }

  get moment() {
    return this.timeline.moment(this.position);
  }

  /** Goes to a moment, past any question, and stays there. @param {number} position */
  seek(position, isNext = false) {
    this.pause();
    this.#unasked = this.#unasked.filter((step) => step > this.timeline.moment(position).step);
    this.#show(position, isNext);
    this.views.terminal.transcript.follow(true);
  }

  start() {
    this.#show(0);
    this.play();
  }

  back() {
    this.seek(this.timeline.stops.findLast((stop) => stop < this.position) ?? 0);
  }

  forward() {
    const { stops, last } = this.timeline;
    const next = stops.find((stop) => stop > this.position) ?? last;
    if (this.#asksBefore(next, () => this.forward())) return;
    const wasAtTheEnd = this.position >= (stops.at(-1) ?? 0);
    this.seek(next, true);
    if (wasAtTheEnd) this.story.showTakeaway();
  }

  play() {
    if (this.position === this.timeline.last) this.#show(0);
    if (this.#asksBefore(this.position + 1, () => this.play())) return;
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

  /** Stops to ask, if that moment would answer a question. @param {number} position @param {() => void} goOn */
  #asksBefore(position, goOn) {
    const step = this.#unasked[0];
    if (step === undefined || step > this.timeline.moment(Math.min(position, this.timeline.last)).step) return false;
    this.pause();
    choosePanel("story");
    const question = this.story.ask(step, () => {
      this.#unasked.shift();
      this.#show(this.position);
      byId("story").focus({ preventScroll: true });
      goOn();
    });
    if (byId("transport").contains(document.activeElement)) question?.focus();
    return true;
  }

  /** @param {number} ms */
  #advanceIn(ms) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const { last } = this.timeline;
      if (this.position === last) {
        this.pause();
        return this.story.showTakeaway();
      }
      if (!document.hidden && !document.querySelector("dialog")) {
        if (this.#asksBefore(this.position + 1, () => this.play())) return;
        this.#show(this.position + 1, true);
      }
      this.#advanceIn(this.timeline.dwell(this.position));
    }, ms / speed());
  }

  /** @param {number} position @param {boolean} isNext After a jump, no request is drawn on its way. */
  #show(position, isNext = false) {
    const requestsBefore = isNext ? this.moment.requests : Infinity;
    this.position = position;
    const { timeline, moment } = this;
    const { recording, lines } = timeline;
    const { picture, clients, terminal, actions } = this.views;
    const [frame, events] = [timeline.frame(position), keptEvents(recording.events.slice(0, moment.events))];
    picture.show(withCuts(frame, events, recording.began_ms + moment.at_ms));
    clients.show(frame, recording.requests.slice(requestsBefore, moment.requests));
    actions?.show(frame, false);
    terminal.transcript.replay(lines.slice(0, moment.typed), (line) => timeline.hasEnded(line, position));
    terminal.invite(timeline.promptAt(position), "type here to take over");
    showEvents(events);
    showRequests(recording.requests.slice(Math.max(0, moment.requests - KEPT_REQUESTS), moment.requests), frame);
    showCharts(timeline.samples.slice(0, position + 1), timeline.samples.length);
    this.story.show(moment.step, this.#unasked[0] ?? Infinity);
    const step = `Step ${moment.step + 1} of ${recording.steps.length}`;
    showClock(`${step} · ${clockText(moment.at_ms, frame)}`);
    showPosition(position, `${step}, at command ${moment.typed} of ${lines.length}`);
    showLink(linkTo(recording, moment.step + 1, this.path));
  }
}
