// Which panels are on show: the tabs, the menu and the terminal, at each size of window.
import { byId } from "./dom.js";

/** @typedef {"story" | "act" | "activity"} Panel */

/** These two match layout.css. */
const roomy = matchMedia("(min-width: 1100px) and (min-height: 680px)");
const phone = matchMedia("(max-width: 599px)");
const PANELS = /** @type {const} */ (["story", "act", "activity"]);

/** @type {Panel[]} */
let offered = [];
/** @type {Panel} */
let chosen = "story";

function visibleTabs() {
  return offered.filter((panel) => panel !== "activity" || !roomy.matches);
}

/** @param {Panel} panel */
export function choosePanel(panel) {
  const tabs = visibleTabs();
  chosen = tabs.includes(panel) ? panel : (tabs[0] ?? panel);
  for (const name of PANELS) {
    const tab = byId(`tab-${name}`);
    tab.hidden = !tabs.includes(name);
    tab.ariaSelected = String(name === chosen);
    tab.tabIndex = name === chosen ? 0 : -1;
    byId(name).hidden = name !== chosen;
  }
}

/** The first is chosen. @param {...Panel} panels */
export function offerPanels(...panels) {
  offered = panels;
  choosePanel(panels[0] ?? chosen);
}

/** In a small window, events and charts go behind a tab. */
function arrange() {
  byId(roomy.matches ? "stage" : "activity").append(byId("charts"));
  byId(roomy.matches ? "dock" : "activity").append(byId("journal"));
  choosePanel(chosen);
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
  byId(phone.matches ? "menu-button" : "toggle-terminal").focus();
}

/** @param {boolean} open */
function setMenu(open) {
  byId("menu-button").ariaExpanded = String(open);
}

export function startLayout() {
  for (const panel of PANELS) byId(`tab-${panel}`).onclick = () => choosePanel(panel);
  byId("tabs").onkeydown = ({ key }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!by) return;
    const tabs = visibleTabs();
    choosePanel(tabs.at((tabs.indexOf(chosen) + by) % tabs.length) ?? chosen);
    byId(`tab-${chosen}`).focus();
  };
  byId("toggle-terminal").onclick = () => (byId("terminal").hidden ? focusTerminal() : closeTerminal());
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
      else if (inTerminal && phone.matches) closeTerminal();
      else if (inTerminal) byId("picture").focus();
      setMenu(false);
    }
  });
  roomy.onchange = arrange;
  phone.onchange = () => setTerminal(!phone.matches);
  arrange();
  setTerminal(!phone.matches);
}
