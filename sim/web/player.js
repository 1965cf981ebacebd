// Plays a film. All of it is in the page, so nothing here asks the server.
/** @import { Film } from "./api" */
/** @import { Views } from "./desk" */
import { showCharts } from "./charts.js";
import { withCuts } from "./cuts.js";
import { byId, h, redraw } from "./dom.js";
import { Reel } from "./film.js";
import { KEPT_EVENTS, showEvents } from "./journal.js";
import { linkTo, showLink } from "./link.js";
import { tellStory } from "./story.js";
import { markTrack, showClock, showPlaying, showPosition, speed } from "./transport.js";
import { elapsed, phrase, printable } from "./words.js";

export class Player {
  position = 0;
  playing = false;
  #timer = 0;

  /** @param {Film} film @param {Views} views @param {(step: number) => void} go What a click on a step does. */
  constructor(film, views, go) {
    this.reel = new Reel(film);
    this.views = views;
    this.showStep = tellStory(film, go);
    markTrack(
      this.reel.last,
      film.steps.map((_, step) => this.reel.endOf(step)),
    );
  }

  get shot() {
    return this.reel.shot(this.position);
  }

  /** Goes to a shot, and stays there. @param {number} position */
  seek(position) {
    this.pause();
    this.#show(position);
  }

  back() {
    this.seek(this.reel.endOf(this.shot.step - 1));
  }

  forward() {
    this.seek(this.reel.endOf(this.reel.shot(Math.min(this.position + 1, this.reel.last)).step));
  }

  play() {
    if (this.position === this.reel.last) this.#show(0);
    this.playing = true;
    showPlaying(true);
    // Whoever presses Play has read what is there.
    this.#advanceIn(Math.min(this.reel.dwell(this.position), this.position ? 300 : Infinity));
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
      if (!document.hidden) this.#show(Math.min(this.position + 1, this.reel.last));
      if (this.position === this.reel.last) this.pause();
      else this.#advanceIn(this.reel.dwell(this.position));
    }, ms / speed());
  }

  /** @param {number} position */
  #show(position) {
    this.position = position;
    const { reel, shot } = this;
    const { film, lines } = reel;
    const { picture, terminal, actions } = this.views;
    const events = film.events.slice(Math.max(0, shot.events - KEPT_EVENTS), shot.events);
    picture.show(withCuts(reel.frame(position), events));
    actions?.show(reel.frame(position));
    terminal.transcript.replay(lines, shot.typed, shot.ended);
    terminal.invite((lines[shot.ended] ?? lines.at(-1))?.prompt ?? "$", "type here to take over");
    showEvents(events);
    showCharts(reel.samples.slice(0, position + 1), reel.samples.length);
    this.showStep(shot.step, position === reel.last);
    const line = lines[shot.typed - 1];
    redraw(byId("caption"), line?.line ?? null, () =>
      line ? [h("span", {}, ...phrase(line.say)), h("code", {}, `$ ${printable(line.line)}`)] : [],
    );
    const step = `Step ${shot.step + 1} of ${film.steps.length}`;
    showClock(`${step} · ${elapsed(shot.at_ms)}`);
    showPosition(position, `${step}, after ${shot.ended} of ${lines.length} commands`);
    showLink(linkTo(film, shot.step + 1));
  }
}
