// A cluster's session: opened when it is first needed, and asked one thing at a time.
/** @import { Answers, Opening } from "./api" */
import { LONG_LIMIT_MS, Refusal, call } from "./server.js";

export class Session {
  /** How often it has been opened. */
  openings = 0;
  /** @type {string | null} */
  #id = null;
  #closed = false;
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();

  /** @param {Opening} opening Read anew each time that it is opened. @param {boolean} isLive */
  constructor(opening, isLive) {
    this.opening = opening;
    this.isLive = isLive;
    addEventListener("pagehide", this.#release);
  }

  /**
   * @template {keyof Answers} Type
   * @param {Type} type @param {Answers[Type][0]} request @returns {Promise<Answers[Type][1]>}
   */
  ask(type, request) {
    const answered = this.#turn.then(async () => {
      if (this.#closed) throw new Error("That cluster has been closed.");
      const isNew = this.#id === null;
      if (isNew) {
        this.#id = (await call("open", this.isLive ? {} : this.opening, LONG_LIMIT_MS)).session;
        this.openings += 1;
      }
      try {
        const limitMs = isNew && !this.isLive ? LONG_LIMIT_MS : undefined;
        return await call("ask", { session: this.#id, request: { type, ...request } }, limitMs);
      } catch (error) {
        // Nobody knows whether a request with no answer took effect. A virtual cluster is replayed to what is known.
        if (!(error instanceof Refusal) && !this.isLive) this.#release();
        if (error instanceof Refusal && error.kind === "not_found") this.#id = null;
        throw error;
      }
    });
    this.#turn = answered.catch(() => null);
    return answered;
  }

  close() {
    this.#closed = true;
    removeEventListener("pagehide", this.#release);
    this.#turn = this.#turn.then(this.#release);
  }

  #release = () => {
    // A session that cannot be closed expires.
    if (this.#id !== null) call("close", { session: this.#id }).catch(() => null);
    this.#id = null;
  };
}
