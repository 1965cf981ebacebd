// Finds out which kind of page this is, and follows its address.
/** @import { Film, Hello } from "./api" */
import { fillCatalogue } from "./catalogue.js";
import { Desk, entitle } from "./desk.js";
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

/** @param {Desk} desk @param {Film} film @param {number | null} step From 1. */
function openAt(desk, film, step) {
  const { length } = film.steps;
  desk.showFilm(film, step === null ? null : Math.min(step, length) - 1);
  if (step !== null && step > length)
    notify(`This link asks for step ${step}, but the scenario has ${counted(length, "step")}. This is the last.`);
}

/** @param {Film} film */
function startExport(film) {
  const desk = new Desk("export");
  followLinks(() => {
    try {
      const { scenario, seed, step } = readLink(location.hash);
      if ((scenario ?? film.name) !== film.name || (seed ?? film.seed) !== film.seed) {
        throw new Error(
          `This link is for another scenario or seed. The page holds only ${film.name}, with seed ${film.seed}.`,
        );
      }
      openAt(desk, film, step ?? 1);
    } catch (error) {
      openAt(desk, film, 1);
      report(error);
    }
  });
}

/** @param {Hello} greeting */
function startLive({ bootstrap }) {
  new Desk("live").watchLive(bootstrap);
  followLinks(() => {
    if (location.hash)
      notify("This is a live cluster, and a link runs nothing on it. For scenarios, start: tercet play");
  });
}

/** @param {Hello} greeting */
function startPlay({ start, scenarios }) {
  const desk = new Desk("play");
  byId("to-catalogue").hidden = byId("to-free").hidden = false;
  fillCatalogue(scenarios);
  let visits = 0;

  function showCatalogue() {
    desk.clear();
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
      desk.playFreely(seed);
    } else {
      if (name !== start && !scenarios.some((it) => it.name === name)) {
        throw new Error(`There is no scenario named "${name}". Choose one below.`);
      }
      let { film } = desk;
      if (film?.name !== name || film.seed !== seed) {
        document.body.ariaBusy = "true";
        const query = new URLSearchParams({ scenario: name, ...(seed === null ? {} : { seed: String(seed) }) });
        film = /** @type {Film} */ (await insist(`film?${query}`));
        if (visit !== visits) return;
      }
      openAt(desk, film, step);
    }
    byId("catalogue").hidden = true;
  }

  followLinks(async () => {
    const visit = ++visits;
    // Or a playing film would write its own step over the new address.
    desk.hold();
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
  const film = document.getElementById("film");
  if (film) return startExport(JSON.parse(film.textContent));
  const greeting = await hello();
  if (greeting.mode === "live") startLive(greeting);
  else startPlay(greeting);
  await watchServer();
}

start().catch(report);
