// The list of scenarios.
/** @import { Hello } from "./api" */
import { byId, fill, h } from "./dom.js";
import { phrase } from "./words.js";

/** @param {Hello["scenarios"]} scenarios */
export function fillCatalogue(scenarios) {
  const chapters = [...new Set(scenarios.map((it) => it.chapter))].map((chapter) => {
    const cards = scenarios
      .filter((it) => it.chapter === chapter)
      .map(({ name, title, summary }) => {
        const href = `#${new URLSearchParams({ scenario: name })}`;
        return h("li", {}, h("a", { href }, h("h3", {}, ...phrase(title)), h("p", {}, ...phrase(summary))));
      });
    return h("section", {}, h("h2", {}, chapter), h("ul", {}, ...cards));
  });
  const intro = h(
    "div",
    "intro",
    h("h2", {}, "Watch a Kafka cluster, then break it."),
    h("p", {}, "Each scenario runs real brokers on virtual time. Pause anywhere, open the files, and take over."),
    h("a", { href: "#free", className: "button primary" }, "Start with free play"),
  );
  fill(byId("catalogue"), intro, ...chapters);
}
