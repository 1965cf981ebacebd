// What the workspace shows, a recording or a running cluster, and what each control then does.
/** @import { Opening, Recording } from "./api" */
/** @import { Place } from "./catalogue" */
/** @import { Chosen } from "./strip" */
import { Actions } from "./actions.js";
import { Clients } from "./clients.js";
import { FIRST_LINES } from "./commands.js";
import { ask, notify, report } from "./dialogs.js";
import { byId, download, h } from "./dom.js";
import { Driver } from "./driver.js";
import { describe, inspect } from "./inspector.js";
import { choosePanel, focusTerminal, offerPanels } from "./layout.js";
import { linkToCluster } from "./link.js";
import { Picture } from "./picture.js";
import { Player } from "./player.js";
import { Session } from "./session.js";
import { shareCluster, shareStep, stemOf } from "./share.js";
import { Terminal } from "./terminal.js";
import { Transcript } from "./transcript.js";
import { scrubber, showPlaying, speed, speedMenu } from "./transport.js";
import { printable } from "./words.js";

/** @typedef {{picture: Picture, clients: Clients, terminal: Terminal, actionResults: Transcript, actions: Actions | null}} Views */

const WELCOME = "`help` lists the commands, and Tab completes them.";

export class Workspace {
  /** With both, the user has taken over from the recording. @type {Player | null} */
  #player = null;
  /** @type {Driver | null} */
  #driver = null;
  #mode;
  /** @type {Views} */
  #views;

  /** @param {"live" | "play" | "export"} mode */
  constructor(mode) {
    this.#mode = mode;
    const acts = mode !== "export";
    /** @type {import("./terminal").Shell} */
    const shell = {
      touched: () => this.#takeOver(),
      run: (line) => this.#takeOver()?.lines.type(line),
      interrupt: () => this.#driver?.lines.interrupt(),
      complete: async (before) => this.#takeOver()?.session.ask("complete", { before }),
    };
    this.#views = {
      picture: new Picture((chosen) => this.#inspect(chosen), acts ? (fault) => this.#act(`heal ${fault.id}`) : null),
      clients: new Clients(acts ? (line) => this.#act(line) : null),
      terminal: new Terminal(acts ? shell : null),
      actionResults: new Transcript(byId("action-log")),
      actions: acts ? new Actions((line, notes) => this.#act(line, notes)) : null,
    };
    byId("save").onclick = () => this.#save().catch(report);
    byId("share").onclick = () => {
      if (this.#driver) return shareCluster(this.#driver.opening, byId("title").textContent);
      if (this.#player) shareStep(this.#player.timeline.recording, this.#player.moment.step + 1, mode === "export");
    };
    this.#wireTransport();
  }

  get recording() {
    return this.#player?.timeline.recording;
  }

  /** Then show a step, or resume. @param {Recording} recording @param {Place | null} place Where it is in the course. */
  load(recording, place) {
    if (recording === this.recording && (place?.path ?? null) === this.#player?.path) return;
    this.clear();
    this.#player = new Player(recording, place, this.#views, (step) => this.showStep(step));
    this.#views.picture.reset(this.#player.timeline.peaks);
    if (this.#mode === "export") offerPanels("story");
    else offerPanels("story", "act");
    entitle(recording.title, `seed ${recording.seed}`);
  }

  /** @param {number | null} step From 0. Without one, it plays from the start. */
  showStep(step) {
    this.#handBack();
    if (step === null) this.#player?.start();
    else this.#player?.seek(this.#player.timeline.stops[step] ?? 0);
  }

  /** Goes to a cluster that somebody had taken over from the recording. @param {Opening} opening */
  resume(opening) {
    this.#handBack();
    this.#player?.seek(this.#player.timeline.positionOf(opening));
    this.#takeOver(opening);
  }

  /** @param {number | null} seed @param {Opening | null} earlier */
  playFreely(seed, earlier) {
    this.#begin("Free play", `seed ${seed ?? 1}`);
    const opening = earlier ?? { scenario: null, seed, lines: 0, typed: [], until_ms: 0 };
    const driver = this.#drive(opening, () => this.#greet(WELCOME));
    for (const line of FIRST_LINES) if (!opening.typed.length) driver.lines.type(line);
  }

  /** @param {string | null} bootstrap */
  watchLive(bootstrap) {
    this.#begin("Live cluster", bootstrap ?? "");
    this.#drive({ scenario: null, seed: null, lines: 0, typed: [], until_ms: 0 }, () => this.#greet(WELCOME));
  }

  /** Stops whatever moves. Returns the link to a cluster in which the user has done something. */
  leave() {
    const opening = this.#driver?.opening;
    this.#player?.pause();
    this.#driver?.close();
    this.#driver = null;
    if (opening) this.#views.terminal.transcript.clear();
    return opening?.typed.some(([, , line]) => !FIRST_LINES.includes(line)) ? linkToCluster(opening) : null;
  }

  /** Leaves whatever is shown. */
  clear() {
    this.leave();
    this.#player = null;
    this.#views.terminal.transcript.clear();
    this.#views.picture.reset(new Map());
    this.#views.actions?.reset();
    byId("flights").replaceChildren();
    byId("workspace").scrollTop = 0;
    this.#showControls();
  }

  /** @param {string} title @param {string} subtitle */
  #begin(title, subtitle) {
    this.clear();
    entitle(title, subtitle);
    offerPanels("act");
    this.#views.terminal.invite("$", "");
  }

  /** @param {string} text */
  #greet(text) {
    this.#views.terminal.transcript.remark(text);
  }

  /** @param {Opening} opening @param {() => void} introduce Fills the terminal as it is before the user's first line. */
  #drive(opening, introduce) {
    const isLive = this.#mode === "live";
    const reopened = () => {
      if (isLive) return this.#greet("Reconnected, in a new terminal.");
      notify("The cluster had been lost, so it is replayed from its seed and your lines.");
      this.#views.terminal.transcript.clear();
      this.#views.actionResults.clear();
      introduce();
    };
    introduce();
    this.#driver = new Driver(opening, isLive, this.#views, reopened);
    this.#driver.speed = speed();
    showPlaying(true);
    this.#showControls();
    return this.#driver;
  }

  /** The running cluster, which is first made from the recording if need be. @param {Opening} [earlier] */
  #takeOver(earlier) {
    const player = this.#player;
    if (this.#driver || !player) return this.#driver;
    player.pause();
    const { timeline, position, moment } = player;
    const opening = earlier ?? timeline.openingAt(position, false);
    return this.#drive(opening, () => {
      // The session itself tells of a line that is still running.
      const ended = timeline.lines.filter((_, line) => line < opening.lines && timeline.hasEnded(line, position));
      this.#views.terminal.transcript.replay(ended, () => true);
      this.#greet(`You have taken over at step ${moment.step + 1}. ${WELCOME}`);
    });
  }

  #handBack() {
    if (this.#driver) choosePanel("story");
    offerReturn(this.leave());
    this.#showControls();
  }

  #showControls() {
    const [recording, running] = [this.#player !== null, this.#driver !== null];
    const shown = {
      workspace: recording || running,
      "toggle-terminal": recording || running,
      transport: this.#mode !== "live",
      share: (recording || running) && this.#mode !== "live",
      save: running && this.#mode === "play",
      back: !running,
      forward: !running,
      track: !running,
      "take-over": !running && this.#mode === "play",
      "hand-back": recording && running,
    };
    for (const [id, visible] of Object.entries(shown)) byId(id).hidden = !visible;
  }

  #wireTransport() {
    byId("play").onclick = () => {
      if (this.#driver) showPlaying((this.#driver.playing = !this.#driver.playing));
      else if (this.#player?.playing) this.#player.pause();
      else this.#player?.play();
    };
    byId("back").onclick = () => this.#player?.back();
    byId("forward").onclick = () => this.#player?.forward();
    scrubber.oninput = () => this.#player?.seek(scrubber.valueAsNumber);
    speedMenu.onchange = () => {
      if (this.#driver) this.#driver.speed = speed();
      else if (this.#player?.playing) this.#player.play();
    };
    byId("take-over").onclick = () => {
      this.#takeOver();
      choosePanel("act");
      focusTerminal();
    };
    byId("hand-back").onclick = () => {
      this.#handBack();
      this.#player?.seek(this.#player.position);
      byId("play").focus();
    };
  }

  /** @param {string} line @param {import("./actions").Notes} [notes] @returns {Promise<boolean>} Whether it succeeded. */
  async #act(line, { warning, success = "Done." } = {}) {
    if (warning && this.#mode === "live") {
      const content = [h("p", {}, h("code", {}, line)), h("p", {}, `${warning} It cannot be undone.`)];
      if (!(await ask("Run this on the live cluster?", "Run it", ...content))) return false;
    }
    return (await this.#takeOver()?.lines.act(line, success)) === 0;
  }

  /** @param {Chosen} chosen */
  #inspect(chosen) {
    const player = this.#player;
    if (this.#driver) return inspect(chosen, this.#driver.session);
    if (!player) return;
    player.pause();
    if (this.#mode === "export") return describe(chosen);
    // A recording holds no files, so a replay is borrowed for as long as the dialog is open.
    const replay = new Session(player.timeline.openingAt(player.position, true), false);
    const replayed = (async () => {
      while ((await replay.ask("tick", { advance_ms: 0 })).is_replaying);
    })();
    /** @type {Pick<Session, "ask">} */
    const source = { ask: (type, request) => replayed.then(() => replay.ask(type, request)) };
    inspect(chosen, source).addEventListener("close", () => replay.close());
  }

  async #save() {
    const name = this.recording ? `my-${stemOf(this.recording)}.toml` : "free-play.toml";
    const saved = await this.#driver?.session.ask("save", {});
    if (!saved) return;
    download(name, new Blob([saved.file], { type: "application/toml" }));
    notify("Saved. Play it with: ", h("code", {}, `tercet play ${name}`));
  }
}

/** @param {string | null} link To a cluster that the user has just left. */
export function offerReturn(link) {
  if (link) notify("The cluster that you left is not lost. ", h("a", { href: link }, "Go back to it"));
}

/** @param {string} title @param {string} subtitle */
export function entitle(title, subtitle) {
  byId("title").textContent = printable(title);
  byId("subtitle").textContent = subtitle;
  document.title = `${title} · Tercet`;
}
