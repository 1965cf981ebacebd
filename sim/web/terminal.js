// The terminal's input line: history, completion and its keys.
/** @import { Completion } from "./api" */
import { report } from "./dialogs.js";
import { byId, setText, typedById } from "./dom.js";
import { Transcript } from "./transcript.js";

const KEPT_HISTORY = 1000;
const MOST_ROWS = 5;

/**
 * @typedef {object} Shell
 * @property {() => void} touched The user has begun to type.
 * @property {(line: string) => void} run
 * @property {() => void} interrupt
 * @property {(before: string) => Promise<Completion | undefined>} complete
 */

/** @param {string[]} words */
function commonStart(words) {
  return words.reduce((start, word) => {
    while (!word.startsWith(start)) start = start.slice(0, -1);
    return start;
  });
}

export class Terminal {
  transcript = new Transcript(byId("terminal-log"));
  #input = typedById("line", HTMLTextAreaElement);
  /** @type {string[]} */
  #history = [];
  #recalled = 0;
  #draft = "";

  /** @param {Shell | null} shell Null where nothing can run. */
  constructor(shell) {
    byId("entry").hidden = !shell;
    if (!shell) return;
    byId("entry").onsubmit = (event) => {
      event.preventDefault();
      this.#submit(shell);
    };
    byId("stop-line").onclick = () => {
      shell.interrupt();
      this.#input.focus();
    };
    this.#input.oninput = () => {
      this.#fit();
      shell.touched();
    };
    this.#input.onkeydown = (event) => {
      if (!this.#press(event, shell)) return;
      event.preventDefault();
      this.#fit();
    };
    this.transcript.element.onclick = () => getSelection()?.isCollapsed && this.#input.focus();
  }

  get prompt() {
    return byId("prompt").textContent;
  }

  /** @param {string} prompt @param {string} hint */
  invite(prompt, hint) {
    setText(byId("prompt"), prompt.trimEnd());
    if (this.#input.placeholder !== hint) this.#input.placeholder = hint;
  }

  /** @param {KeyboardEvent} event @param {Shell} shell @returns {boolean} Whether the key was the terminal's. */
  #press({ key, ctrlKey, shiftKey, isComposing }, shell) {
    const input = this.#input;
    if (isComposing) return false;
    if (key === "Enter" && !shiftKey) this.#submit(shell);
    else if (key === "ArrowUp" && !input.value.slice(0, input.selectionStart).includes("\n")) this.#recall(-1);
    else if (key === "ArrowDown" && !input.value.slice(input.selectionEnd).includes("\n")) this.#recall(1);
    // On an empty line Tab moves on, so that the keyboard is never trapped here.
    else if (key === "Tab" && !shiftKey && input.value.trim()) this.#complete(shell).catch(report);
    else if (ctrlKey && key === "l") this.transcript.clear();
    else if (ctrlKey && key === "c" && input.selectionStart === input.selectionEnd) {
      input.value = "";
      shell.interrupt();
    } else return false;
    return true;
  }

  /** A pasted block goes to the shell whole, which knows its comments and continued lines. @param {Shell} shell */
  #submit(shell) {
    const line = this.#input.value.trim();
    this.#input.value = "";
    if (!line) return;
    if (line !== this.#history.at(-1)) this.#history = [...this.#history.slice(1 - KEPT_HISTORY), line];
    this.#recalled = this.#history.length;
    shell.run(line);
  }

  #fit() {
    this.#input.rows = Math.min(MOST_ROWS, this.#input.value.split("\n").length);
  }

  /** @param {number} by */
  #recall(by) {
    if (this.#recalled === this.#history.length) this.#draft = this.#input.value;
    this.#recalled = Math.max(0, Math.min(this.#history.length, this.#recalled + by));
    this.#input.value = this.#history[this.#recalled] ?? this.#draft;
  }

  /** @param {Shell} shell */
  async #complete(shell) {
    const line = this.#input.value;
    const caret = this.#input.selectionStart ?? line.length;
    const found = await shell.complete(line.slice(0, caret));
    if (!found?.candidates.length || this.#input.value !== line) return;
    const word = commonStart(found.candidates);
    const whole = found.candidates.length === 1 && !/[/= ]$/.test(word);
    const completed = found.stem + word + (whole ? " " : "");
    if (completed.length > caret) this.#input.setRangeText(completed, 0, caret, "end");
    else if (found.candidates.length > 1) this.transcript.remark(found.candidates.join("  "));
  }
}
