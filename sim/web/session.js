// A cluster on the server, with its terminals: keeps it open, moves its time, and runs lines on it.
/** @import { Completion, TerminalName, Opening, SegmentPage, SegmentQuery, Ticked } from "./api" */
import { Refusal, pause, post } from "./server.js";

const TICK_MS = 110;
const RETRY_MS = 700;
/** A stalled browser must not make virtual time leap. */
const LONGEST_TICK_MS = 500;
const TERMINAL_NAMES = /** @type {const} */ (["terminal", "action", "cure"]);

/**
 * @typedef {object} Listener
 * @property {(first: Ticked, again: boolean) => void} opened
 * @property {(ticked: Ticked) => void} ticked
 * @property {(refusal: Refusal) => void} refused
 */

/** @typedef {{print: (text: string) => void, end: (exitCode: number | null) => void}} Job */

export class Session {
  playing = true;
  speed = 1;
  /** @type {string | null} */
  #id = null;
  #closed = false;
  #after = 0;
  #tickedAt = performance.now();
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();
  /** @type {Map<TerminalName, Job>} */
  #jobs = new Map();
  /** @type {Record<TerminalName, Promise<unknown>>} */
  #queues = { terminal: Promise.resolve(), action: Promise.resolve(), cure: Promise.resolve() };
  /** How often each terminal has been interrupted. @type {Record<TerminalName, number>} */
  #interrupts = { terminal: 0, action: 0, cure: 0 };
  #wake = () => {};

  /** @param {Opening} opening */
  constructor(opening) {
    this.opening = opening;
    addEventListener("pagehide", this.#release);
  }

  /** Ticks until it is closed, and opens the session anew if the server has forgotten it. @param {Listener} listener */
  async drive(listener) {
    /** @type {string | null} */
    let known = null;
    while (!this.#closed) {
      try {
        if (!document.hidden) {
          await this.#inTurn(async (session) => {
            const ticked = await this.#tick(session);
            if (this.#closed) return;
            if (session === known) listener.ticked(ticked);
            else listener.opened(ticked, known !== null);
            known = session;
          });
        }
        await new Promise((resolve) => {
          this.#wake = () => resolve(null);
          setTimeout(resolve, TICK_MS);
        });
      } catch (error) {
        if (error instanceof Refusal && !this.#closed) {
          if (error.status === 404 && this.#id !== null) this.#forget();
          else listener.refused(error);
        }
        await pause(RETRY_MS);
      }
    }
  }

  /**
   * Runs a line after those that wait on its terminal, unless that is interrupted first.
   * @param {TerminalName} terminalName @param {string} line @param {() => (text: string) => void} begin Called when its turn comes.
   * @returns {Promise<number | null>} The exit code, or null if the session ended first.
   */
  run(terminalName, line, begin) {
    const interrupts = this.#interrupts[terminalName];
    /** @type {() => Promise<number | null>} */
    const enter = () =>
      new Promise((end, fail) => {
        if (this.#closed || interrupts !== this.#interrupts[terminalName]) return end(null);
        const print = begin();
        this.#inTurn(async (session) => {
          await post("enter", { session, terminal_name: terminalName, line });
          this.#jobs.set(terminalName, { print, end });
          this.#wake();
        }).catch(fail);
      });
    const ended = this.#queues[terminalName].then(enter);
    this.#queues[terminalName] = ended.catch(() => null);
    return ended;
  }

  /** @param {TerminalName} terminalName */
  interrupt(terminalName) {
    this.#interrupts[terminalName]++;
    return this.#inTurn((session) => post("interrupt", { session, terminal_name: terminalName }));
  }

  /** @param {string} before @returns {Promise<Completion>} */
  complete(before) {
    return this.#inTurn((session) => post("complete", { session, before }));
  }

  /** @param {Omit<SegmentQuery, "session">} query @returns {Promise<SegmentPage>} */
  segment(query) {
    return this.#inTurn((session) => post("segment", { session, ...query }));
  }

  /** @returns {Promise<{file: string}>} */
  save() {
    return this.#inTurn((session) => post("save", { session }));
  }

  close() {
    this.#closed = true;
    removeEventListener("pagehide", this.#release);
    this.#turn = this.#turn.then(this.#release);
  }

  #release = () => {
    // A session that cannot be closed expires.
    if (this.#id !== null) post("close", { session: this.#id }).catch(() => null);
    this.#forget();
  };

  #forget() {
    this.#id = null;
    this.#after = 0;
    for (const job of this.#jobs.values()) job.end(null);
    this.#jobs.clear();
  }

  /**
   * One request at a time, so that a tick never reports on a terminal as it was before a line was entered.
   * @template T @param {(session: string) => Promise<T>} work
   */
  #inTurn(work) {
    const done = this.#turn.then(async () => {
      if (this.#closed) throw new Error("That cluster has been closed.");
      this.#id ??= /** @type {string} */ ((await post("open", this.opening)).session);
      return work(this.#id);
    });
    this.#turn = done.catch(() => null);
    return done;
  }

  /** @param {string} session */
  async #tick(session) {
    const now = performance.now();
    const moving = this.playing || this.#jobs.size > 0;
    const advance_ms = moving ? Math.ceil(Math.min(now - this.#tickedAt, LONGEST_TICK_MS) * this.speed) : 0;
    this.#tickedAt = now;
    /** @type {Ticked} */
    const ticked = await post("tick", { session, advance_ms, after: this.#after });
    this.#after = ticked.events.at(-1)?.number ?? this.#after;
    for (const terminalName of TERMINAL_NAMES) {
      const job = this.#jobs.get(terminalName);
      if (ticked[terminalName].output) job?.print(ticked[terminalName].output);
      if (ticked[terminalName].running) continue;
      this.#jobs.delete(terminalName);
      job?.end(ticked[terminalName].exit_code);
    }
    return ticked;
  }
}
