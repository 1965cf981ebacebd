// The lines that the user runs on a session: typed ones in turn, and each button's in a terminal of its own.
/** @import { Run } from "./api" */
/** @import { Session } from "./session" */
/** @import { Entry } from "./transcript" */
/** @import { Views } from "./workspace" */
import { report } from "./dialogs.js";
import { byId } from "./dom.js";
import { reason } from "./words.js";

const TYPED = 1;
const LAST_TERMINAL = 16;
const CTRL_C = "^C";
const READS_KEYBOARD = /^(kafka-)?console-producer(?!.*--help)/;
const NO_KEYBOARD =
  "A command here cannot read the keyboard. Pipe its input, as in `echo hi | kafka-console-producer …`.";

/** @typedef {{entry: Entry, terminal: number, ended?: (code: number | null) => void, success?: string}} Running */

export class Lines {
  /** By the number of the run. @type {Map<number, Running>} */
  #running = new Map();
  /** The terminals for which a line is on its way. @type {Set<number>} */
  #entering = new Set();
  /** Typed lines that wait their turn. @type {{line: string, shown: HTMLElement}[]} */
  #queue = [];
  /** @type {(() => void)[]} */
  #waitingForReplay = [];
  #isReady = false;

  /** @param {Session} session @param {Views} views @param {() => void} entered */
  constructor(session, views, entered) {
    this.session = session;
    this.views = views;
    this.entered = entered;
  }

  get isBusy() {
    return this.#running.size > 0;
  }

  /** @param {string} line */
  type(line) {
    if (line === CTRL_C) return this.interrupt();
    this.#queue.push({ line, shown: this.views.terminal.transcript.waiting(line) });
    this.#typeNext();
  }

  /** @param {string} line @param {string} success What to say if it prints nothing. @returns {Promise<number | null>} Its exit code. */
  async act(line, success) {
    const shown = this.views.actionResults.waiting(line);
    if (!this.#isReady) await new Promise((ready) => this.#waitingForReplay.push(() => ready(null)));
    let terminal = TYPED + 1;
    while (this.#isTaken(terminal)) terminal += 1;
    if (terminal <= LAST_TERMINAL) return this.#enter(terminal, line, shown, success);
    shown.textContent = `Not run, since ${LAST_TERMINAL - TYPED} buttons' lines are running. Stop one: ${line}`;
    return null;
  }

  /** Ends the typed line, and drops those that wait for it. */
  interrupt() {
    for (const { line, shown } of this.#queue.splice(0)) shown.textContent = `not run: ${line}`;
    if (this.#isTaken(TYPED)) this.#stop(TYPED);
  }

  /** Takes in what a tick says. @param {Run[]} runs @param {boolean} isReady Whether lines can be entered. */
  update(runs, isReady) {
    for (const [number, running] of this.#running) {
      if (!runs.some((run) => run.number === number)) this.#end(number, running, null);
    }
    for (const run of runs) {
      const running = this.#running.get(run.number) ?? this.#begin(run.number, run);
      if (run.output) running.entry.print(run.output);
      if (run.exit_code !== null) this.#end(run.number, running, run.exit_code);
    }
    this.#isReady = isReady;
    if (isReady) for (const ready of this.#waitingForReplay.splice(0)) ready();
    byId("stop-line").hidden = !this.#isTaken(TYPED);
    this.#typeNext();
  }

  /** @param {number} terminal */
  #isTaken(terminal) {
    return this.#entering.has(terminal) || [...this.#running.values()].some((it) => it.terminal === terminal);
  }

  #typeNext() {
    const next = this.#isReady && !this.#isTaken(TYPED) && this.#queue.shift();
    if (next) this.#enter(TYPED, next.line, next.shown, "");
  }

  /** @param {number} terminal @param {string} line @param {HTMLElement} shown @param {string} success @returns {Promise<number | null>} */
  async #enter(terminal, line, shown, success) {
    this.#entering.add(terminal);
    try {
      const run = await this.#send(terminal, line);
      shown.remove();
      const running = this.#begin(run ?? 0, { terminal, line, prompt: this.views.terminal.prompt });
      return new Promise((ended) => Object.assign(running, { ended, success }));
    } catch (error) {
      shown.textContent = `not run: ${line}\n${reason(error)}`;
      return null;
    } finally {
      this.#entering.delete(terminal);
    }
  }

  /** @param {number} terminal @param {string} line */
  async #send(terminal, line) {
    const { at_ms, run } = await this.session.ask("enter", { terminal, line });
    this.session.opening.typed.push([at_ms, terminal, line]);
    this.entered();
    return run;
  }

  /** @param {number} terminal */
  #stop(terminal) {
    this.#send(terminal, CTRL_C).catch(report);
  }

  /** @param {number} number @param {Pick<Run, "terminal" | "prompt" | "line">} run @returns {Running} */
  #begin(number, { terminal, prompt, line }) {
    const { transcript } = this.views.terminal;
    const entry =
      terminal === TYPED
        ? transcript.begin(prompt, line, null)
        : this.views.actionResults.begin("$", line, () => this.#stop(terminal));
    if (READS_KEYBOARD.test(line)) transcript.remark(NO_KEYBOARD);
    const running = { entry, terminal };
    this.#running.set(number, running);
    return running;
  }

  /** @param {number} number @param {Running} running @param {number | null} code */
  #end(number, { entry, ended, success = "" }, code) {
    this.#running.delete(number);
    entry.end(code === null ? "How this line ended is unknown." : code ? `exit code ${code}` : null, success);
    ended?.(code);
  }
}
