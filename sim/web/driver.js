// Shows a session as it runs: moves its time, draws each tick, and keeps its link in the address bar.
/** @import { ClientRequest, ClusterEvent, Frame, Opening, Ticked } from "./api" */
/** @import { Views } from "./workspace" */
import { showCharts } from "./charts.js";
import { withCuts } from "./cuts.js";
import { notify, report } from "./dialogs.js";
import { byId, setText } from "./dom.js";
import { keptEvents, showEvents } from "./journal.js";
import { Lines } from "./lines.js";
import { linkToCluster, showLink } from "./link.js";
import { KEPT_REQUESTS, showRequests } from "./requests.js";
import { Refusal, isStaticSite, pause } from "./server.js";
import { Session } from "./session.js";
import { clockText, showClock } from "./transport.js";
import { elapsed, timeOfDay } from "./words.js";

const TICK_MS = 110;
const RETRY_MS = 700;
/** A stalled browser must not make virtual time leap. */
const LONGEST_TICK_MS = 500;
/** With no answer for this long, the picture says that it is old. */
const STALE_MS = 2000;
/** Browsers limit how often the address may change. */
const LINK_GAP_MS = 1000;
/** The most that `tercet play` takes in one request. */
const OPENING_BYTES_MAX = 64 << 10;
const SAMPLE_MS = 500;
const KEPT_SAMPLES = 120;

export class Driver {
  playing = true;
  speed = 1;
  #closed = false;
  #openings = 0;
  #tickedAt = performance.now();
  #linkedAt = 0;
  #staleness = 0;
  #wake = () => {};
  /** @type {ClusterEvent[]} */
  #events = [];
  /** @type {ClientRequest[]} */
  #requests = [];
  /** @type {Frame["totals"][]} */
  #samples = [];
  #sampled = { real: 0, cluster: 0 };

  /**
   * @param {Opening} opening It is kept up to date, so that it always leads to the cluster as it now is.
   * @param {boolean} isLive @param {Views} views @param {() => void} reopened Called when the server had lost it.
   */
  constructor(opening, isLive, views, reopened) {
    this.opening = opening;
    this.views = views;
    this.reopened = reopened;
    this.session = new Session(opening, isLive);
    this.lines = new Lines(this.session, views, () => {
      this.#showLink();
      this.#wake();
      if (!isLive && !isStaticSite && new Blob([JSON.stringify(opening)]).size > OPENING_BYTES_MAX)
        notify(
          "Your lines are over 64 KiB, so a reload or a link cannot replay them. Keep them with Save as scenario.",
        );
    });
    this.#markOld("Starting the cluster…");
    this.#drive();
  }

  close() {
    this.#closed = true;
    this.session.close();
    this.#markOld(null);
    byId("stop-line").hidden = true;
    this.views.actionResults.clear();
  }

  async #drive() {
    while (!this.#closed) {
      try {
        const ticked = document.hidden ? null : await this.session.ask("tick", { advance_ms: this.#advance() });
        if (this.#closed) return;
        if (ticked) this.#show(ticked);
        await new Promise((resolve) => {
          this.#wake = () => resolve(null);
          setTimeout(resolve, ticked?.is_replaying ? 0 : TICK_MS);
        });
      } catch (error) {
        if (this.#closed) return;
        if (error instanceof Refusal && error.kind !== "not_found") {
          report(error);
          if (error.kind !== "unavailable") return this.#markOld("This cluster has stopped.");
        }
        await pause(RETRY_MS);
      }
    }
  }

  #advance() {
    const real = Math.min(performance.now() - this.#tickedAt, LONGEST_TICK_MS);
    this.#tickedAt = performance.now();
    return this.playing || this.lines.isBusy ? Math.ceil(real * this.speed) : 0;
  }

  /** @param {string | null} why Null if the picture is of the present. */
  #markOld(why) {
    clearTimeout(this.#staleness);
    byId("stage").classList.toggle("old", why !== null);
    setText(byId("age"), why ?? "");
  }

  #showLink() {
    this.#linkedAt = performance.now();
    if (!this.session.isLive && !this.#closed) showLink(linkToCluster(this.opening));
  }

  /** @param {Ticked} ticked */
  #show({ at_ms, wall_ms, is_replaying, frame, events, requests, runs, prompt }) {
    if (this.#openings !== this.session.openings) {
      [this.#events, this.#requests, this.#samples] = [[], [], []];
      this.lines.update([], false);
      if (this.#openings > 0) this.reopened();
      this.#openings = this.session.openings;
    }
    this.#markOld(is_replaying ? `Replaying: ${elapsed(at_ms)} of ${elapsed(this.opening.until_ms)}…` : null);
    const stale = () => document.hidden || this.#markOld(`No answer. This picture is from ${timeOfDay(wall_ms)}.`);
    this.#staleness = setTimeout(stale, STALE_MS);
    this.opening.until_ms = Math.max(this.opening.until_ms, at_ms);
    if (performance.now() - this.#linkedAt > LINK_GAP_MS) this.#showLink();

    const { picture, clients, actions, terminal } = this.views;
    this.#events = keptEvents([...this.#events, ...events]);
    this.#requests = [...this.#requests, ...requests].slice(-KEPT_REQUESTS);
    picture.show(withCuts(frame, this.#events, wall_ms));
    clients.show(frame, requests);
    actions?.show(frame, true);
    terminal.invite(prompt ?? terminal.prompt, prompt === null ? "running: Ctrl+C stops it" : "");
    this.lines.update(runs, !is_replaying);
    showClock(`Virtual time ${clockText(at_ms, frame)}`);
    showEvents(this.#events);
    showRequests(this.#requests, frame);

    const real = performance.now();
    // The newest sample is always the present, and is kept twice a second while time moves.
    if (real - this.#sampled.real < SAMPLE_MS || at_ms === this.#sampled.cluster) this.#samples.pop();
    else this.#sampled = { real, cluster: at_ms };
    this.#samples = [...this.#samples, frame.totals].slice(-KEPT_SAMPLES);
    showCharts(this.#samples, KEPT_SAMPLES / 4);
  }
}
