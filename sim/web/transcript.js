// Commands and their output, as a terminal shows them.
/** @import { RecordingLine } from "./api" */
import { follower, h } from "./dom.js";
import { elapsed, phrase, printable } from "./words.js";

/** @typedef {ReturnType<Transcript["begin"]>} Entry */

const CLEAR = "\x1b[H\x1b[2J";
const KEPT_ENTRIES = 300;
const KEPT_CHARACTERS = 60_000;

/** @param {string} text */
function tailOf(text) {
  return text.length > KEPT_CHARACTERS ? `… earlier output is left out\n${text.slice(-KEPT_CHARACTERS)}` : text;
}

/** Columns are unreadable once wrapped. @param {string} output */
function widthOf(output) {
  return /\+------|\S(\t| {2,})\S/.test(output) ? "wide" : "";
}

/** @param {string} prompt @param {string} line */
function command(prompt, line) {
  return h("div", "command", h("span", "prompt", `${prompt.trimEnd()} `), h("span", "typed", printable(line)));
}

/** @param {RecordingLine} line @param {boolean} ended */
function recorded(line, ended) {
  const output = ended ? tailOf(line.output.split(CLEAR).at(-1) ?? "") : "";
  return h(
    "div",
    ended ? "entry" : "entry running",
    line.say !== "" && h("div", "remark", "# ", ...phrase(line.say)),
    command(line.prompt, line.line),
    ended && line.repeated_ms > 0 && h("div", "remark", `# repeated for ${elapsed(line.repeated_ms)}, until:`),
    ended && h("pre", widthOf(output), printable(output)),
    ended && line.exit_code !== 0 && h("div", "failed", `exit code ${line.exit_code}`),
    ...(ended ? line.unmet : []).map((unmet) => h("div", "failed", `Expected ${printable(unmet)}`)),
  );
}

export class Transcript {
  /** The recorded lines that are on show. @type {Map<RecordingLine, {ended: boolean, entry: HTMLElement}>} */
  #recorded = new Map();

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    this.follow = follower(element);
  }

  clear() {
    this.element.replaceChildren();
    this.#recorded.clear();
  }

  /** Shows a recording's lines so far. @param {RecordingLine[]} lines @param {(index: number) => boolean} hasEnded */
  replay(lines, hasEnded) {
    const first = Math.max(0, lines.length - KEPT_ENTRIES);
    const wanted = new Map(lines.slice(first).map((line, index) => [line, hasEnded(first + index)]));
    for (const [line, shown] of this.#recorded) {
      if (wanted.get(line) === shown.ended) continue;
      shown.entry.remove();
      this.#recorded.delete(line);
    }
    let next = this.element.firstElementChild;
    for (const [line, over] of wanted) {
      if (this.#recorded.has(line)) next = next?.nextElementSibling ?? null;
      else this.#recorded.set(line, { ended: over, entry: this.element.insertBefore(recorded(line, over), next) });
    }
    this.follow();
  }

  /** @param {string} text */
  remark(text) {
    this.#add(h("div", "entry remark", ...phrase(text)));
  }

  /** Shows a line that waits for its turn, until the result is removed. @param {string} line */
  waiting(line) {
    const entry = h("div", "remark", `next: ${printable(line)}`);
    this.#add(entry);
    return entry;
  }

  /** Shows a command that now begins. @param {string} prompt @param {string} line @param {(() => void) | null} onclick Stops it. */
  begin(prompt, line, onclick) {
    const [output, stop] = [
      h("pre"),
      onclick && h("button", { onclick, ariaLabel: `Stop ${printable(line)}` }, "Stop"),
    ];
    const entry = h("div", "entry running", command(prompt, line), output, stop);
    this.#add(entry);
    let text = "";
    return {
      /** @param {string} more */
      print: (more) => {
        const screens = (text + more).split(CLEAR);
        if (screens.length > 1) {
          this.clear();
          entry.replaceChildren(output);
          this.#add(entry);
        }
        text = tailOf(screens.at(-1) ?? "");
        output.textContent = printable(text);
        output.className = widthOf(text);
        this.follow();
      },
      /** @param {string | null} failure @param {string} success What to say if it has printed nothing. */
      end: (failure, success) => {
        entry.classList.remove("running");
        stop?.remove();
        if (failure) entry.append(h("div", "failed", failure));
        else if (success && !text.trim()) entry.append(h("div", "remark", success));
        this.follow();
      },
    };
  }

  /** @param {HTMLElement} entry */
  #add(entry) {
    this.element.append(entry);
    if (this.element.childElementCount > KEPT_ENTRIES) this.element.firstElementChild?.remove();
    this.follow(true);
  }
}
