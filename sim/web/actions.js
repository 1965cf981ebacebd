// The Act panel. Each button stands for one command line.
/** @import { Frame } from "./api" */
import { changeSetting, createTopic, produce, sh } from "./commands.js";
import { byId, h, redraw } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */
/** What cannot be undone, and what to say if the line succeeds in silence. @typedef {{warning?: string, success?: string}} Notes */

const SETTINGS = [
  "retention.bytes",
  "retention.ms",
  "cleanup.policy",
  "min.insync.replicas",
  "internal.segment.bytes",
  "segment.ms",
  "delete.retention.ms",
  "min.cleanable.dirty.ratio",
  "min.compaction.lag.ms",
  "unclean.leader.election.enable",
];

/** @param {string} value @param {Partial<Omit<HTMLInputElement, "style">>} [more] */
function input(value, more = {}) {
  return h("input", { value, required: true, autocomplete: "off", autocapitalize: "off", spellcheck: false, ...more });
}

/** @param {string[]} values */
function select(...values) {
  return h("select", {}, ...values.map((value) => h("option", { value }, value)));
}

/**
 * @param {HTMLSelectElement} menu @param {string[]} values
 * @param {boolean} sticks Whether a choice that is no longer on offer stays, so that no button acts on another.
 * @param {string} [preferred]
 */
function offer(menu, values, sticks, preferred) {
  const chosen = menu.value;
  const isGone = sticks && chosen !== "" && !values.includes(chosen);
  menu.setCustomValidity(isGone ? `${chosen} no longer exists. Choose another.` : "");
  redraw(menu, [values, isGone && chosen], () => {
    const selected = isGone || values.includes(chosen) ? chosen : preferred;
    const option = (/** @type {string} */ value) =>
      h("option", { value, selected: value === selected }, values.includes(value) ? value : `${value} (gone)`);
    return [...(isGone ? [chosen] : []), ...values].map(option);
  });
}

/** @param {Record<string, Control>} controls */
function fields(controls) {
  const labels = Object.entries(controls).map(([name, control]) => {
    control.ariaLabel = name;
    return h("label", {}, name, control);
  });
  return h("div", "fields", ...labels);
}

/** @param {string} title @param {boolean} open @param {...HTMLElement} content */
function group(title, open, ...content) {
  return h("details", { open }, h("summary", {}, title), ...content);
}

export class Actions {
  #node = select();
  #from = select();
  #to = select();
  #topic = h("select", { required: true });
  #replicas = input("3", { type: "number", min: "1" });
  /** A topic that has just been created, until it is on offer. @type {string | null} */
  #created = null;

  /** @param {(line: string, notes: Notes) => Promise<boolean>} run Says whether the line succeeded. */
  constructor(run) {
    this.run = run;
    const whole = this.#buttons({ "Heal all": () => "heal", "Check for loss": () => "check", Status: () => "status" });
    byId("act").append(
      whole,
      this.#nodes(),
      this.#records(),
      this.#logs(),
      this.#links(),
      this.#requests(),
      this.#topics(),
    );
  }

  /** For another cluster. */
  reset() {
    for (const menu of [this.#node, this.#from, this.#to, this.#topic]) offer(menu, [], false);
  }

  /** @param {Frame} frame @param {boolean} isRunning In a recording, the menus just follow the story. */
  show({ brokers, controllers, partitions, more_partitions }, isRunning) {
    const names = brokers.map(({ id }) => `broker-${id}`);
    const nodes = [...names, ...controllers.map(({ id }) => `controller-${id}`)];
    offer(this.#node, nodes, isRunning, names.at(-1));
    offer(this.#from, [...nodes, "clients"], isRunning);
    offer(this.#to, [...nodes, "clients"], isRunning, names[1] ?? "clients");
    // A topic that there was no room for is not known to be gone.
    const beyond = more_partitions > 0 ? [...this.#topic.options].map((option) => option.value) : [];
    const topics = [...new Set([...partitions.map(({ topic }) => topic), ...beyond])];
    offer(this.#topic, topics, isRunning);
    if (this.#created !== null && topics.includes(this.#created))
      [this.#topic.value, this.#created] = [this.#created, null];
    if (this.#replicas.max === String(brokers.length)) return;
    this.#replicas.max = String(brokers.length);
    this.#replicas.value = String(Math.min(3, brokers.length));
  }

  /** @param {Record<string, () => string>} lines By label. @param {Control[]} needed @param {Notes & {afterwards?: () => void}} [notes] */
  #buttons(lines, needed = [], notes = {}) {
    const buttons = Object.entries(lines).map(([label, line]) => {
      const button = h("button", {}, label);
      button.onpointerenter = button.onfocus = () => (button.title = line());
      button.onclick = async () => {
        if (needed.every((control) => control.reportValidity()) && (await this.run(line(), notes)))
          notes.afterwards?.();
      };
      return button;
    });
    return h("div", "buttons", ...buttons);
  }

  /** @param {...HTMLElement} sets */
  #joined(...sets) {
    return h("div", "buttons", ...sets.flatMap((set) => [...set.children]));
  }

  #nodes() {
    /** @param {string} verb */
    const on =
      (verb, more = "") =>
      () =>
        `${verb} ${this.#node.value}${more}`;
    const faults = this.#buttons(
      {
        Stall: on("stall"),
        Kill: on("kill"),
        Stop: on("stop"),
        Pause: on("pause"),
        Isolate: on("isolate"),
        "Power cut": on("powercut"),
        "Torn write": on("powercut", " --torn"),
        "Fill disk": on("disk", " full"),
        "Fail disk": on("disk", " fail"),
        "Slow disk": on("disk", " slow"),
      },
      [this.#node],
    );
    const wipe = this.#buttons({ Wipe: on("wipe") }, [this.#node], {
      warning: "This kills the node and deletes all of its data.",
    });
    const cures = this.#buttons({ Start: on("start"), Resume: on("resume") }, [this.#node]);
    return group("Break a node", true, fields({ Node: this.#node }), this.#joined(faults, wipe, cures));
  }

  #records() {
    const topic = this.#topic;
    const [key, value] = [input("", { placeholder: "none" }), input("hello", { required: false })];
    const reader = input("billing");
    const send = this.#buttons({ Produce: () => produce(topic.value, key.value, value.value) }, [topic], {
      success: "The record is written, and acknowledged.",
    });
    const bury = this.#buttons({ Tombstone: () => produce(topic.value, key.value, null) }, [topic, key], {
      success: "The tombstone is written, and acknowledged.",
    });
    const many = this.#buttons({ "Write 10": () => sh`load ${topic.value} --count 10 --keys 3` }, [topic]);
    const read = this.#buttons(
      {
        Consume: () => sh`load ${topic.value} --group ${reader.value}`,
        "Evict members": () => sh`evict ${reader.value}`,
      },
      [topic, reader],
    );
    return group(
      "Write and read",
      true,
      fields({ Topic: topic }),
      fields({ Key: key, Value: value }),
      this.#joined(send, bury, many),
      fields({ Group: reader }),
      read,
    );
  }

  #logs() {
    const topic = this.#topic;
    /** @param {string} verb */
    const on = (verb) => () => sh`${verb} ${topic.value}`;
    const [name, value, age] = [
      input("retention.bytes"),
      input("2000", { required: false, placeholder: "default" }),
      input("7d"),
    ];
    name.setAttribute("list", "setting-names");
    const names = h("datalist", { id: "setting-names" }, ...SETTINGS.map((value) => h("option", { value })));
    return group(
      "Age the topic's log",
      true,
      this.#buttons({ Roll: on("roll"), Compact: on("compact"), Retain: on("retain"), Why: on("why") }, [topic]),
      fields({ Setting: name, "New value": value }),
      names,
      this.#buttons({ "Change setting": () => changeSetting(topic.value, name.value.trim(), value.value.trim()) }, [
        topic,
        name,
      ]),
      fields({ "Age all topics by": age }),
      this.#buttons({ Warp: () => sh`warp ${age.value.trim()}` }, [age], {
        warning: "This ages every topic, and retention then deletes what has expired.",
      }),
    );
  }

  #links() {
    /** @param {string} verb */
    const on =
      (verb, more = "") =>
      () =>
        `${verb} ${this.#from.value} ${this.#to.value}${more}`;
    const faults = this.#buttons(
      {
        Cut: on("cut"),
        "Cut one way": on("cut", " --one-way"),
        Slow: on("slow", " --latency 500ms"),
        Jitter: on("slow", " --jitter 200ms"),
        "Lose 20%": on("slow", " --loss 20%"),
      },
      [this.#from, this.#to],
    );
    return group("Break a link", false, fields({ From: this.#from, To: this.#to }), faults);
  }

  #requests() {
    const modern = ["ConsumerGroupHeartbeat", "ShareFetch", "ShareAcknowledge"];
    const api = select("Produce", "Fetch", "Metadata", "OffsetCommit", "JoinGroup", "Heartbeat", ...modern);
    const [times, error] = [input("3", { type: "number", min: "1" }), input("NOT_ENOUGH_REPLICAS")];
    /** @param {string} action */
    const rule = (action) => sh`rule --api ${api.value} --times ${times.value} ` + action;
    const faults = this.#buttons(
      {
        Refuse: () => rule(sh`--error ${error.value.trim()}`),
        Delay: () => rule("--delay 2s"),
        "Drop request": () => rule("--drop-request"),
        "Drop response": () => rule("--drop-response"),
      },
      [times, error],
    );
    return group(
      "Break requests",
      false,
      fields({ Request: api, Times: times }),
      fields({ "Refuse with": error }),
      faults,
    );
  }

  #topics() {
    const [name, partitions] = [input("payments"), input("1", { type: "number", min: "1" })];
    const [policy, bytes] = [
      select("delete", "compact", "compact,delete"),
      input("1000", { type: "number", min: "1" }),
    ];
    const replicas = this.#replicas;
    const settings = () => [`cleanup.policy=${policy.value}`, `internal.segment.bytes=${bytes.value}`];
    const create = () => createTopic(name.value.trim(), partitions.value, replicas.value, settings());
    return group(
      "Create a topic",
      false,
      fields({ Name: name, Cleanup: policy }),
      fields({ Partitions: partitions, Replicas: replicas, "Segment bytes": bytes }),
      this.#buttons({ "Create topic": create }, [name, partitions, replicas, bytes], {
        afterwards: () => (this.#created = name.value.trim()),
      }),
    );
  }
}
