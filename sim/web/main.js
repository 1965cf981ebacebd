// Finds out which kind of page this is, and follows its address.
/** @import { Recording, Hello } from "./api" */
import { Course } from "./catalogue.js";
import { notify, report } from "./dialogs.js";
import { byId } from "./dom.js";
import { startGlossary } from "./glossary.js";
import { startLayout } from "./layout.js";
import { readLink } from "./link.js";
import { LONG_LIMIT_MS, hello, insist, isStaticSite, watchServer } from "./server.js";
import { counted } from "./words.js";
import { Workspace, entitle, offerReturn } from "./workspace.js";

/** Now, and whenever the hash changes. @param {() => void} follow */
function followLinks(follow) {
  const anew = () => {
    notify(null);
    for (const dialog of document.querySelectorAll("dialog.wide"))
      if (dialog instanceof HTMLDialogElement) dialog.close();
    follow();
  };
  addEventListener("hashchange", anew);
  anew();
}

/** @param {Workspace} workspace @param {number} length How many steps there are. @param {number | null} step From 1. */
function goTo(workspace, length, step) {
  workspace.showStep(step === null ? null : Math.min(step, length) - 1);
  if (step !== null && step > length)
    notify(`This link asks for step ${step}, but the scenario has ${counted(length, "step")}. This is the last.`);
}

/** @param {Recording} recording */
function startExport(recording) {
  const workspace = new Workspace("export");
  workspace.load(recording, null);
  followLinks(() => {
    try {
      const { scenario, seed, step, cluster } = readLink(location.hash);
      if ((scenario ?? recording.name) !== recording.name || (seed ?? recording.seed) !== recording.seed || cluster) {
        throw new Error(
          `This link is for another scenario, seed or run. The page holds only ${recording.name}, with seed ${recording.seed}.`,
        );
      }
      goTo(workspace, recording.steps.length, step ?? 1);
    } catch (error) {
      workspace.showStep(0);
      report(error);
    }
  });
}

/** @param {Hello} greeting */
function startLive({ bootstrap }) {
  new Workspace("live").watchLive(bootstrap);
  followLinks(() => {
    if (location.hash)
      notify("This is a live cluster, and a link runs nothing on it. For scenarios, start: tercet play");
  });
}

/** @param {Hello} greeting */
function startPlay(greeting) {
  const { start, scenarios } = greeting;
  const [workspace, course] = [new Workspace("play"), new Course(greeting)];
  byId("to-catalogue").hidden = byId("to-free").hidden = false;
  byId("to-manual").hidden = !isStaticSite;
  let visits = 0;

  /** @param {string | null} path */
  function showCatalogue(path) {
    workspace.clear();
    entitle("Scenarios", "");
    course.show(path);
  }

  /** @param {number} visit */
  async function follow(visit) {
    const { scenario, seed, step, path, page, cluster } = readLink(location.hash);
    const name = scenario ?? (page || path ? null : start);
    if (name === null) {
      if (step !== null) throw new Error("This link has a step, but names no scenario. Choose one below.");
      if (page !== "free") return showCatalogue(path);
      workspace.playFreely(seed, cluster);
    } else {
      if (name !== start && !scenarios.some((it) => it.name === name)) {
        throw new Error(`There is no scenario named "${name}". Choose one below.`);
      }
      let { recording } = workspace;
      if (recording?.name !== name || recording.seed !== seed) {
        document.body.ariaBusy = "true";
        recording = /** @type {Recording} */ (await insist("recording", { scenario: name, seed }, LONG_LIMIT_MS));
        if (visit !== visits) return;
      }
      workspace.load(recording, course.placeOf(name, path));
      if (cluster) workspace.resume({ ...cluster, scenario: name, seed: recording.seed });
      else goTo(workspace, recording.steps.length, step);
    }
    byId("catalogue").hidden = true;
  }

  followLinks(async () => {
    const visit = ++visits;
    // Or what is on show would write its own link over the new address.
    offerReturn(workspace.leave());
    try {
      await follow(visit);
    } catch (error) {
      if (visit !== visits) return;
      showCatalogue(null);
      report(error);
    }
    if (visit === visits) document.body.ariaBusy = null;
  });
}

async function start() {
  startLayout();
  startGlossary();
  const recording = document.getElementById("recording");
  if (recording) return startExport(JSON.parse(recording.textContent));
  const greeting = await hello();
  if (greeting.mode === "live") startLive(greeting);
  else startPlay(greeting);
  await watchServer();
}

start().catch(report);
