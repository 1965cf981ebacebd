// Which panels are on show: the tabs, the menu and the terminal, at each size of window.
import { byId } from "./dom.js";

/** These match layout.css. */
const roomy = matchMedia("(min-width: 1100px) and (min-height: 600px)");
const tall = matchMedia("(min-height: 860px)");
const phone = matchMedia("(max-width: 599px)");

/** A row of tabs. A panel that is not on offer keeps its tab hidden, and may be shown somewhere else. */
class Tabs {
  /** @type {string[]} */
  #offered = [];
  #chosen = "";

  /** @param {string} id @param {string[]} panels */
  constructor(id, panels) {
    this.panels = panels;
    for (const panel of panels) byId(`tab-${panel}`).onclick = () => this.choose(panel);
    byId(id).onkeydown = ({ key }) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!by) return;
      this.choose(this.#offered.at((this.#offered.indexOf(this.#chosen) + by) % this.#offered.length) ?? "");
      byId(`tab-${this.#chosen}`).focus();
    };
  }

  /** @param {string[]} panels */
  offer(panels) {
    this.#offered = panels;
    this.choose(this.#chosen);
  }

  /** @param {string} panel */
  choose(panel) {
    this.#chosen = this.#offered.includes(panel) ? panel : (this.#offered[0] ?? "");
    for (const name of this.panels) {
      const tab = byId(`tab-${name}`);
      tab.hidden = !this.#offered.includes(name);
      tab.ariaSelected = String(name === this.#chosen);
      tab.tabIndex = name === this.#chosen ? 0 : -1;
      byId(name).hidden = name !== this.#chosen;
    }
  }
}

const side = new Tabs("tabs", ["story", "act", "users", "activity"]);
const journal = new Tabs("journal-tabs", ["happenings", "requests", "trends"]);
/** @type {string[]} */
let ownPanels = [];

/** @param {"story" | "act"} panel */
export function choosePanel(panel) {
  side.choose(panel);
}

/** The first is chosen. @param {...("story" | "act")} panels */
export function offerPanels(...panels) {
  ownPanels = panels;
  arrange();
  side.choose(panels[0] ?? "");
}

/** What has no room of its own goes behind a tab. A phone scrolls, and so has room for all. */
function arrange() {
  const [hasRoom, showsCharts] = [roomy.matches || phone.matches, roomy.matches && tall.matches];
  byId(hasRoom ? "scene" : "users").append(byId("clients"));
  byId(hasRoom ? "dock" : "activity").append(byId("journal"));
  byId(showsCharts ? "stage" : "trends").append(byId("charts"));
  side.offer([...ownPanels, ...(hasRoom ? [] : ["users", "activity"])]);
  journal.offer(["happenings", "requests", ...(showsCharts ? [] : ["trends"])]);
}

/** @param {boolean} open */
function setTerminal(open) {
  byId("terminal").hidden = !open;
  byId("toggle-terminal").ariaExpanded = String(open);
  document.body.classList.toggle("no-terminal", !open);
}

export function focusTerminal() {
  setTerminal(true);
  byId(byId("entry").hidden ? "terminal-log" : "line").focus();
}

function closeTerminal() {
  setTerminal(false);
  byId(byId("menu-button").checkVisibility() ? "menu-button" : "toggle-terminal").focus();
}

/** @param {boolean} open */
function setMenu(open) {
  byId("menu-button").ariaExpanded = String(open);
}

export function startLayout() {
  byId("toggle-terminal").onclick = () =>
    byId("terminal").hidden || phone.matches ? focusTerminal() : closeTerminal();
  byId("close-terminal").onclick = closeTerminal;
  addEventListener("click", ({ target }) =>
    setMenu(target === byId("menu-button") && byId("menu-button").ariaExpanded !== "true"),
  );
  addEventListener("keydown", (event) => {
    const inTerminal = byId("terminal").contains(document.activeElement);
    if (event.ctrlKey && (event.key === "`" || event.code === "Backquote") && !byId("workspace").hidden) {
      event.preventDefault();
      if (inTerminal) closeTerminal();
      else focusTerminal();
    } else if (event.key === "Escape") {
      if (byId("menu-button").ariaExpanded === "true") byId("menu-button").focus();
      else if (inTerminal) byId("picture").focus();
      setMenu(false);
    }
  });
  roomy.onchange = tall.onchange = phone.onchange = arrange;
  arrange();
  setTerminal(true);
}
