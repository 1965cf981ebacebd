// What the workspace shows, a recording or a running cluster, and what each control then does.
/** @import { Recording, TerminalName, Opening } from "./api" */
/** @import { Chosen } from "./strip" */
import { Actions } from "./actions.js";
import { FIRST_LINES } from "./commands.js";
import { ask, notify, report } from "./dialogs.js";
import { byId, download, h } from "./dom.js";
import { Driver } from "./driver.js";
import { describe, inspect } from "./inspector.js";
import { choosePanel, focusTerminal, offerPanels } from "./layout.js";
import { Picture } from "./picture.js";
import { Player } from "./player.js";
import { Session } from "./session.js";
import { share, stemOf } from "./share.js";
import { Terminal } from "./terminal.js";
import { Transcript } from "./transcript.js";
import { scrubber, showPlaying, speed, speedMenu } from "./transport.js";
import { printable } from "./words.js";

/** @typedef {{picture: Picture, terminal: Terminal, actionResults: Transcript, actions: Actions | null}} Views */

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
    /** @param {TerminalName} terminalName */
    const interrupt = (terminalName) => this.#driver?.session.interrupt(terminalName).catch(report);
    /** @type {import("./terminal").Shell} */
    const shell = {
      touched: () => this.#takeOver(),
      run: (line) => this.#takeOver()?.run("terminal", line),
      interrupt: () => interrupt("terminal"),
      complete: async (before) => this.#takeOver()?.session.complete(before),
    };
    this.#views = {
      picture: new Picture((chosen) => this.#inspect(chosen), acts ? (fault) => this.#act(`heal ${fault.id}`) : null),
      terminal: new Terminal(acts ? shell : null),
      actionResults: new Transcript(byId("action-log")),
      actions: acts ? new Actions((line, warning) => this.#act(line, warning)) : null,
    };
    byId("stop-action").onclick = () => interrupt("action");
    byId("save").onclick = () => this.#save().catch(report);
    byId("share").onclick = () => {
      this.hold();
      if (this.#player) share(this.#player.timeline.recording, this.#player.moment.step + 1, mode === "export");
    };
    this.#wireTransport();
  }

  get recording() {
    return this.#player?.timeline.recording;
  }

  /** @param {Recording} recording @param {number | null} step From 0. Without one, it plays from the start. */
  showRecording(recording, step) {
    if (recording !== this.recording) {
      this.clear();
      this.#player = new Player(
        recording,
        this.#views,
        async (to) => (await this.#mayLeave()) && this.showRecording(recording, to),
      );
      this.#views.picture.reset(this.#player.timeline.peaks);
      if (this.#mode === "export") offerPanels("story", "activity");
      else offerPanels("story", "act", "activity");
      entitle(recording.title, `seed ${recording.seed}`);
    }
    this.#handBack(step === null ? 0 : (this.#player?.timeline.endOf(step) ?? 0));
    if (step === null) this.#player?.play();
  }

  /** @param {number | null} seed */
  playFreely(seed) {
    this.#begin("Free play", seed === null ? "" : `seed ${seed}`);
    this.#drive(seed === null ? {} : { seed }, (again) => {
      if (again) notify("The server no longer had your cluster, so this is a new one.");
      for (const line of FIRST_LINES) this.#driver?.run("terminal", line);
    });
  }

  /** @param {string | null} bootstrap */
  watchLive(bootstrap) {
    this.#begin("Live cluster", bootstrap ?? "");
    this.#drive({}, (again) => again && this.#views.terminal.transcript.remark("Reconnected, in a new terminal."));
  }

  /** Pauses the recording, if there is one. */
  hold() {
    if (!this.#driver) this.#player?.pause();
  }

  /** Leaves whatever is shown. */
  clear() {
    this.#player?.pause();
    this.#driver?.close();
    this.#player = this.#driver = null;
    this.#views.terminal.transcript.clear();
    this.#views.picture.reset(new Map());
    byId("caption").hidden = true;
    this.#showControls();
  }

  /** @param {string} title @param {string} subtitle */
  #begin(title, subtitle) {
    this.clear();
    entitle(title, subtitle);
    offerPanels("act", "activity");
    this.#views.terminal.invite("$", "");
    this.#views.terminal.transcript.remark(WELCOME);
  }

  /** @param {Opening} opening @param {(again: boolean) => void} opened */
  #drive(opening, opened) {
    this.#driver = new Driver(opening, this.#views, opened);
    this.#driver.session.speed = speed();
    showPlaying(true);
    this.#showControls();
  }

  /** The running cluster, which is first made from the recording if need be. */
  #takeOver() {
    const player = this.#player;
    if (this.#driver || !player) return this.#driver;
    player.pause();
    const { recording, lines } = player.timeline;
    const { ended, step } = player.moment;
    const { transcript } = this.#views.terminal;
    transcript.replay(lines, ended, ended);
    transcript.remark(`You have taken over at step ${step + 1}. ${WELCOME}`);
    this.#drive({ scenario: recording.name, seed: recording.seed, lines: ended }, (again) => {
      if (again) notify(`The server no longer had your cluster, so it begins again from step ${step + 1}.`);
    });
    return this.#driver;
  }

  async #mayLeave() {
    const loss = h("p", {}, "What you did after taking over is lost, unless you first save it as a scenario.");
    return !this.#driver?.unsaved || ask("Leave your cluster?", "Leave it", loss);
  }

  /** @param {number} position */
  #handBack(position) {
    if (this.#driver) {
      this.#driver.close();
      this.#driver = null;
      this.#views.terminal.transcript.clear();
      choosePanel("story");
    }
    this.#showControls();
    this.#player?.seek(position);
  }

  #showControls() {
    const [recording, running] = [this.#player !== null, this.#driver !== null];
    const shown = {
      workspace: recording || running,
      "toggle-terminal": recording || running,
      transport: this.#mode !== "live",
      share: recording,
      save: running && this.#mode === "play",
      back: !running,
      forward: !running,
      track: !running,
      caption: !running,
      "take-over": !running && this.#mode === "play",
      "hand-back": recording && running,
    };
    for (const [id, visible] of Object.entries(shown)) byId(id).hidden = !visible;
  }

  #wireTransport() {
    byId("play").onclick = () => {
      const session = this.#driver?.session;
      if (session) showPlaying((session.playing = !session.playing));
      else if (this.#player?.playing) this.#player.pause();
      else this.#player?.play();
    };
    byId("back").onclick = () => this.#player?.back();
    byId("forward").onclick = () => this.#player?.forward();
    scrubber.oninput = () => this.#player?.seek(scrubber.valueAsNumber);
    speedMenu.onchange = () => {
      if (this.#driver) this.#driver.session.speed = speed();
      else if (this.#player?.playing) this.#player.play();
    };
    byId("take-over").onclick = () => {
      this.#takeOver();
      choosePanel("act");
      focusTerminal();
    };
    byId("hand-back").onclick = async () => {
      if (!(await this.#mayLeave())) return;
      this.#handBack(this.#player?.position ?? 0);
      byId("play").focus();
    };
  }

  /** @param {string} line @param {string} [warning] */
  async #act(line, warning) {
    if (warning && this.#mode === "live") {
      const content = [h("p", {}, h("code", {}, line)), h("p", {}, `${warning} It cannot be undone.`)];
      if (!(await ask("Run this on the live cluster?", "Run it", ...content))) return;
    }
    await this.#takeOver()?.run(/^(heal|start|resume)\b/.test(line) ? "cure" : "action", line);
  }

  /** @param {Chosen} chosen */
  #inspect(chosen) {
    const player = this.#player;
    const where = { broker: chosen.broker, partition: chosen.partition, base_offset: chosen.block.base };
    if (this.#driver) {
      const { session } = this.#driver;
      inspect(chosen, (from) => session.segment({ ...where, from }));
    } else if (player) {
      player.pause();
      if (this.#mode === "export") return describe(chosen);
      // A recording holds no records, so a replay is borrowed for as long as the dialog is open.
      const { name, seed } = player.timeline.recording;
      const replay = new Session({ scenario: name, seed, lines: player.timeline.linesFor(player.position, chosen) });
      inspect(chosen, (from) => replay.segment({ ...where, from })).addEventListener("close", () => replay.close());
    }
  }

  async #save() {
    const name = this.recording ? `my-${stemOf(this.recording)}.toml` : "free-play.toml";
    const driver = this.#driver;
    if (!driver) return;
    const saved = await driver.session.save();
    driver.unsaved = false;
    download(name, new Blob([saved.file], { type: "application/toml" }));
    const gaps = driver.interrupted.join("; ");
    const caveat = gaps && ` It leaves out the lines that you interrupted, and may fail without them: ${gaps}`;
    notify(`Saved. Play it with \`tercet play ${name}\`.${caveat}`);
  }
}

/** @param {string} title @param {string} subtitle */
export function entitle(title, subtitle) {
  byId("title").textContent = printable(title);
  byId("subtitle").textContent = subtitle;
  document.title = `${title} · Tercet`;
}
