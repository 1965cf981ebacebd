// Shows a session as it runs, and runs the user's lines on it.
/** @import { ClusterEvent, TerminalName, Opening, Ticked } from "./api" */
/** @import { Sample } from "./charts" */
/** @import { Views } from "./workspace" */
import { cleanedIn, sampleOf, showCharts } from "./charts.js";
import { withCuts } from "./cuts.js";
import { report } from "./dialogs.js";
import { byId } from "./dom.js";
import { KEPT_EVENTS, showEvents } from "./journal.js";
import { Session } from "./session.js";
import { showClock } from "./transport.js";
import { elapsed, reason } from "./words.js";

const VIRTUAL_START_MS = Date.UTC(2026, 0, 1);
const SAMPLE_MS = 500;
const KEPT_SAMPLES = 120;

const INTERRUPTED = 130;
const READS_KEYBOARD = /^(kafka-)?console-producer(?!.*--help)/;
const NO_KEYBOARD =
  "A command here cannot read the keyboard. Pipe its input, as in `echo hi | kafka-console-producer …`.";

export class Driver {
  unsaved = false;
  /** A saved run leaves these lines out. @type {string[]} */
  interrupted = [];
  /** @type {ClusterEvent[]} */
  #events = [];
  /** @type {Sample[]} */
  #samples = [];
  #cleaned = 0;
  #sampled = { real: 0, cluster: 0 };

  /** @param {Opening} opening @param {Views} views @param {(again: boolean) => void} opened */
  constructor(opening, views, opened) {
    this.views = views;
    this.session = new Session(opening);
    this.session.drive({
      opened: (first, again) => {
        this.#events = [];
        this.#samples = [];
        this.#cleaned = 0;
        this.#show(first);
        opened(again);
      },
      ticked: (ticked) => this.#show(ticked),
      refused: report,
    });
  }

  /** @param {TerminalName} terminalName @param {string} line */
  async run(terminalName, line) {
    const { terminal, actionResults } = this.views;
    this.unsaved = true;
    /** @type {{end: (failure: string | null) => void} | undefined} */
    let shown;
    const transcript = terminalName === "terminal" ? terminal.transcript : actionResults;
    if (terminalName !== "terminal") byId("action-results").hidden = false;
    const waiting = transcript.waiting(line);
    const begin = () => {
      waiting.remove();
      const entry = transcript.begin(terminalName === "terminal" ? terminal.prompt : "$", line);
      if (READS_KEYBOARD.test(line)) transcript.remark(NO_KEYBOARD);
      shown = entry;
      return entry.print;
    };
    /** @param {number | null} code */
    const verdict = (code) => {
      if (code === INTERRUPTED) this.interrupted.push(line);
      return code === null ? "The session ended before this line did." : code ? `exit code ${code}` : null;
    };
    const failure = await this.session.run(terminalName, line, begin).then(verdict, reason);
    waiting.remove();
    shown?.end(failure);
  }

  close() {
    this.session.close();
    byId("stop-line").hidden = byId("stop-action").hidden = byId("action-results").hidden = true;
    this.views.actionResults.clear();
  }

  /** @param {Ticked} ticked */
  #show({ frame, events, terminal, action }) {
    this.#events = [...this.#events, ...events].slice(-KEPT_EVENTS);
    this.views.picture.show(withCuts(frame, this.#events));
    this.views.actions?.show(frame);
    this.views.terminal.invite(terminal.prompt, terminal.running ? "running: Ctrl+C stops it" : "");
    byId("stop-line").hidden = !terminal.running;
    byId("stop-action").hidden = !action.running;
    showClock(`Virtual time ${elapsed(Math.max(0, frame.at_ms - VIRTUAL_START_MS))}`);
    showEvents(this.#events);

    this.#cleaned += cleanedIn(events);
    const real = performance.now();
    // The newest sample is always the present, and is kept twice a second while time moves.
    if (real - this.#sampled.real < SAMPLE_MS || frame.at_ms === this.#sampled.cluster) this.#samples.pop();
    else this.#sampled = { real, cluster: frame.at_ms };
    this.#samples = [...this.#samples, sampleOf(frame, this.#cleaned)].slice(-KEPT_SAMPLES);
    showCharts(this.#samples, KEPT_SAMPLES / 4);
  }
}
