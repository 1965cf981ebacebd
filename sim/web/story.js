// The Story panel: a scenario's steps, with the text of the present one, its question and its takeaway.
/** @import { Recording, Step } from "./api" */
/** @import { Place } from "./catalogue" */
import { byId, fill, h } from "./dom.js";
import { explained } from "./glossary.js";
import { linkTo } from "./link.js";
import { elapsed, phrase, printable, prose } from "./words.js";

const panel = byId("story");

/** Not scrollIntoView, which would also scroll the page that embeds this one. @param {HTMLElement} item */
function reveal(item) {
  requestAnimationFrame(() => {
    const covered = panel.querySelector("footer")?.offsetHeight ?? 0;
    const least = item.offsetTop + item.offsetHeight - panel.clientHeight + covered + 8;
    panel.scrollTop = Math.min(item.offsetTop - 4, Math.max(least, panel.scrollTop));
  });
}

/** @param {Recording["settings"][number]} setting */
function settingView({ name, values, meaning, default: ours, kafka_default: kafkas }) {
  const usual = ours === null ? "Not set by default" : `Default ${ours}`;
  const defaults = kafkas === null || kafkas === ours ? `${usual}.` : `${usual}, and ${kafkas} in Kafka.`;
  return [
    h("dt", {}, h("code", {}, printable(`${name} = ${values.join(", ")}`))),
    h("dd", {}, ...phrase(meaning), ` ${defaults}`),
  ];
}

/** @param {NonNullable<Step["prediction"]>} prediction @param {number} choice From 1. */
function verdict({ question, choices, answer }, choice) {
  const opening = choice === answer ? "You were right: " : `You said “${choices[choice - 1]}”. The answer: `;
  return [h("span", {}, ...phrase(question)), " ", h("b", {}, ...phrase(opening + choices[answer - 1]))];
}

export class Story {
  #shown = "";
  #items;
  #takeaway;
  #footer;

  /** @param {Recording} recording @param {Place | null} place @param {(step: number) => void} go */
  constructor(recording, place, go) {
    this.recording = recording;
    this.#items = recording.steps.map(({ text, at_ms }, index) => {
      /** @param {MouseEvent} event */
      const onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        go(index);
      };
      const [name, question, answer] = [h("span", "name"), h("div", "question"), h("p", "verdict")];
      const href = linkTo(recording, index + 1, place?.path);
      const link = h(
        "a",
        { href, onclick },
        h("span", "number", String(index + 1)),
        name,
        h("time", {}, elapsed(at_ms)),
      );
      const element = h("li", {}, link, question, h("div", "text", answer, ...explained(prose(text))));
      return { element, name, question, answer };
    });
    this.#takeaway = h("section", "takeaway", h("h2", {}, "Takeaway"), ...explained(prose(recording.takeaway)));
    this.#footer = h(
      "footer",
      {},
      recording.takeaway !== "" && h("button", { onclick: () => this.showTakeaway() }, "Takeaway"),
      place !== null &&
        h(
          "a",
          { className: "button primary", href: place.next?.href ?? "#scenarios" },
          ...phrase(place.next ? `Next: ${place.next.title}` : "All scenarios"),
        ),
    );
    const settings = h("dl", {}, ...recording.settings.flatMap(settingView));
    fill(
      panel,
      h("div", "lead", ...prose(recording.summary)),
      !recording.passed &&
        h("p", "failure", `With seed ${recording.seed} an expectation fails, and the story ends there.`),
      h("ol", "steps", ...this.#items.map((item) => item.element)),
      this.#takeaway,
      recording.settings.length > 0 && h("details", {}, h("summary", {}, "Settings in this story"), settings),
      this.#footer,
    );
    panel.scrollTop = 0;
  }

  /** @param {number} step @param {number} untold The first step whose title would give an answer away. */
  show(step, untold) {
    for (const { question } of this.#items) question.replaceChildren();
    if (this.#shown === `${step} ${untold}`) return;
    this.#shown = `${step} ${untold}`;
    this.#items.forEach(({ element, name }, index) => {
      const title = index < untold ? this.recording.steps[index]?.title : index > untold ? "…" : "What happens next?";
      fill(name, ...phrase(title ?? ""));
      element.ariaCurrent = index === step && index < untold ? "step" : null;
      element.classList.toggle("done", index < step);
    });
    const isOver = step === this.#items.length - 1 && step < untold;
    this.#takeaway.hidden = !isOver || !this.recording.takeaway;
    this.#footer.hidden = !isOver || !this.#footer.childElementCount;
    const item = this.#items[step];
    if (item) reveal(item.element);
  }

  showTakeaway() {
    if (!this.#takeaway.hidden) reveal(this.#takeaway);
  }

  /** @param {number} step @param {() => void} answered Also called if the reader would rather not say. */
  ask(step, answered) {
    const [item, prediction] = [this.#items[step], this.recording.steps[step]?.prediction];
    if (!item || !prediction) return;
    const choices = prediction.choices.map((choice, index) => {
      const onclick = () => {
        fill(item.answer, ...verdict(prediction, index + 1));
        answered();
      };
      return h("button", { onclick }, ...phrase(choice));
    });
    const skip = h("button", { className: "skip", onclick: answered }, "Just show me");
    const group = h("fieldset", { tabIndex: -1 }, h("legend", {}, ...phrase(prediction.question)), ...choices, skip);
    fill(item.question, group);
    reveal(item.element);
    return group;
  }
}
