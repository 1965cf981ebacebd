// The Story panel: a scenario's steps, with the text of the present one.
/** @import { Recording } from "./api" */
import { byId, fill, h } from "./dom.js";
import { linkTo } from "./link.js";
import { elapsed, phrase, printable, prose } from "./words.js";

const panel = byId("story");

// Not scrollIntoView, which would also scroll the page that holds an export.
function revealStep() {
  const item = panel.querySelector("[aria-current=step]");
  if (!(item instanceof HTMLElement)) return;
  const least = item.offsetTop + item.offsetHeight - panel.clientHeight + 8;
  panel.scrollTop = Math.min(item.offsetTop - 4, Math.max(least, panel.scrollTop));
}

// On a phone the picture takes its room from this panel.
new ResizeObserver(revealStep).observe(panel);

/** @param {Recording["settings"][number]} setting */
function settingView({ name, values, meaning, default: ours, kafka_default: kafkas }) {
  const usual = ours === null ? "Not set by default" : `Default ${ours}`;
  const defaults = kafkas === null || kafkas === ours ? `${usual}.` : `${usual}, and ${kafkas} in Kafka.`;
  return [
    h("dt", {}, h("code", {}, printable(`${name} = ${values.join(", ")}`))),
    h("dd", {}, ...phrase(meaning), ` ${defaults}`),
  ];
}

/** @param {Recording} recording @param {(step: number) => void} go @returns {(step: number, over: boolean) => void} */
export function tellStory(recording, go) {
  const steps = recording.steps.map(({ title, text, at_ms }, index) => {
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go(index);
    };
    const link = h(
      "a",
      { href: linkTo(recording, index + 1), onclick },
      h("span", "number", String(index + 1)),
      h("span", "name", ...phrase(title)),
      h("time", {}, elapsed(at_ms)),
    );
    return h("li", {}, link, h("div", "text", ...prose(text)));
  });
  const takeaway = h("section", "takeaway", h("h2", {}, "Takeaway"), ...prose(recording.takeaway));
  const settings = h(
    "details",
    {},
    h("summary", {}, "Settings in this story"),
    h("dl", {}, ...recording.settings.flatMap(settingView)),
  );
  fill(
    panel,
    h("div", "lead", ...prose(recording.summary)),
    !recording.passed &&
      h("p", "failure", `With seed ${recording.seed} an expectation fails, and the story ends there.`),
    h("ol", "steps", ...steps),
    takeaway,
    recording.settings.length > 0 && settings,
  );
  let shown = -1;
  return (step, over) => {
    takeaway.hidden = !over || !recording.takeaway;
    if (step === shown) return;
    shown = step;
    steps.forEach((item, index) => {
      item.ariaCurrent = index === step ? "step" : null;
      item.classList.toggle("done", index < step);
    });
    requestAnimationFrame(revealStep);
  };
}
