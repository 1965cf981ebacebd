// Finds out which kind of page this is, and follows its address.
/** @import { Recording, Hello } from "./api" */
import { fillCatalogue } from "./catalogue.js";
import { Workspace, entitle } from "./workspace.js";
import { notify, report } from "./dialogs.js";
import { byId } from "./dom.js";
import { startLayout } from "./layout.js";
import { readLink } from "./link.js";
import { hello, insist, watchServer } from "./server.js";
import { counted } from "./words.js";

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

/** @param {Workspace} workspace @param {Recording} recording @param {number | null} step From 1. */
function openAt(workspace, recording, step) {
  const { length } = recording.steps;
  workspace.showRecording(recording, step === null ? null : Math.min(step, length) - 1);
  if (step !== null && step > length)
    notify(`This link asks for step ${step}, but the scenario has ${counted(length, "step")}. This is the last.`);
}

/** @param {Recording} recording */
function startExport(recording) {
  const workspace = new Workspace("export");
  followLinks(() => {
    try {
      const { scenario, seed, step } = readLink(location.hash);
      if ((scenario ?? recording.name) !== recording.name || (seed ?? recording.seed) !== recording.seed) {
        throw new Error(
          `This link is for another scenario or seed. The page holds only ${recording.name}, with seed ${recording.seed}.`,
        );
      }
      openAt(workspace, recording, step ?? 1);
    } catch (error) {
      openAt(workspace, recording, 1);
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
function startPlay({ start, scenarios }) {
  const workspace = new Workspace("play");
  byId("to-catalogue").hidden = byId("to-free").hidden = false;
  fillCatalogue(scenarios);
  let visits = 0;

  function showCatalogue() {
    workspace.clear();
    entitle("Scenarios", "");
    byId("catalogue").hidden = false;
  }

  /** @param {number} visit */
  async function follow(visit) {
    const { scenario, seed, step, page } = readLink(location.hash);
    const name = scenario ?? (page ? null : start);
    if (name === null) {
      if (step !== null) throw new Error("This link has a step, but names no scenario. Choose one below.");
      if (page !== "free") return showCatalogue();
      workspace.playFreely(seed);
    } else {
      if (name !== start && !scenarios.some((it) => it.name === name)) {
        throw new Error(`There is no scenario named "${name}". Choose one below.`);
      }
      let { recording } = workspace;
      if (recording?.name !== name || recording.seed !== seed) {
        document.body.ariaBusy = "true";
        const query = new URLSearchParams({ scenario: name, ...(seed === null ? {} : { seed: String(seed) }) });
        recording = /** @type {Recording} */ (await insist(`recording?${query}`));
        if (visit !== visits) return;
      }
      openAt(workspace, recording, step);
    }
    byId("catalogue").hidden = true;
  }

  followLinks(async () => {
    const visit = ++visits;
    // Or a playing recording would write its own step over the new address.
    workspace.hold();
    try {
      await follow(visit);
    } catch (error) {
      if (visit !== visits) return;
      showCatalogue();
      report(error);
    }
    if (visit === visits) document.body.ariaBusy = null;
  });
}

async function start() {
  startLayout();
  const recording = document.getElementById("recording");
  if (recording) return startExport(JSON.parse(recording.textContent));
  const greeting = await hello();
  if (greeting.mode === "live") startLive(greeting);
  else startPlay(greeting);
  await watchServer();
}

start().catch(report);
