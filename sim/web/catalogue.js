// The course: its paths, the list of scenarios, and which one comes next.
/** @import { Hello, Path } from "./api" */
import { byId, fill, h } from "./dom.js";
import { linkOf } from "./link.js";
import { counted, phrase } from "./words.js";

/** @typedef {{path: string | null, next: {title: string, href: string} | null}} Place */

/** @param {Hello["scenarios"][number]} scenario @param {string | null} path */
function card({ name, title, summary }, path) {
  const href = linkOf({ scenario: name, path });
  return h("li", {}, h("a", { href }, h("h3", {}, ...phrase(title)), h("p", {}, ...phrase(summary))));
}

/** @param {Path} path */
function pathCard({ name, title, summary, scenarios }) {
  const count = h("small", {}, counted(scenarios.length, "story", "stories"));
  return h("li", {}, h("a", { href: linkOf({ path: name }) }, h("h3", {}, title), h("p", {}, summary), count));
}

export class Course {
  /** @param {Hello} greeting */
  constructor({ scenarios, paths }) {
    this.scenarios = scenarios;
    this.paths = paths;
  }

  /** Throws if there is none of that name. @param {string} name */
  #path(name) {
    const path = this.paths.find((it) => it.name === name.toLowerCase());
    if (!path) throw new Error(`There is no path named "${name}". Choose one below.`);
    return { ...path, stories: path.scenarios.flatMap((it) => this.scenarios.filter(({ name }) => name === it)) };
  }

  /** @param {string} name @param {string | null} path @returns {Place} */
  placeOf(name, path) {
    const stories = path === null ? this.scenarios : this.#path(path).stories;
    const next = stories[stories.findIndex((it) => it.name === name) + 1];
    return { path, next: next ? { title: next.title, href: linkOf({ scenario: next.name, path }) } : null };
  }

  /** @param {string | null} path Null for all scenarios. */
  show(path) {
    fill(byId("catalogue"), ...(path === null ? this.#whole() : this.#along(path)));
    byId("catalogue").hidden = false;
    byId("catalogue").scrollTop = 0;
  }

  #whole() {
    const intro = h(
      "div",
      "intro",
      h("h2", {}, "Watch a Kafka cluster, then break it."),
      h("p", {}, "Each story runs real brokers on virtual time. Say what will happen, open the files, and take over."),
      h("a", { href: "#free", className: "button primary" }, "Start with free play"),
    );
    const paths = h("section", "paths", h("h2", {}, "Choose a path"), h("ul", {}, ...this.paths.map(pathCard)));
    const chapters = [...new Set(this.scenarios.map((it) => it.chapter))].map((chapter) => {
      const cards = this.scenarios.filter((it) => it.chapter === chapter).map((it) => card(it, null));
      return h("section", {}, h("h2", {}, chapter), h("ul", {}, ...cards));
    });
    return [intro, paths, ...chapters];
  }

  /** @param {string} path */
  #along(path) {
    const { name, title, summary, stories } = this.#path(path);
    const intro = h("div", "intro", h("h2", {}, title), h("p", {}, summary));
    return [intro, h("ol", {}, ...stories.map((it) => card(it, name)))];
  }
}
