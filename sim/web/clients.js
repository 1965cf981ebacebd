// The clients beside the picture: producers, consumers, groups and transactions, and their requests on the way.
/** @import { Client, ClientRequest, Frame, Group, Transaction } from "./api" */
/** @import { Child } from "./dom" */
import { sh } from "./commands.js";
import { byId, h, redraw, setText, stillness } from "./dom.js";
import { term } from "./glossary.js";
import { amount, counted, elapsed, printable } from "./words.js";

const FLIGHT_MS = 900;
const FLIGHTS_AT_ONCE = 6;
const OPEN_STATES = /^(Ongoing|Prepare)/;

/** @param {string[]} names */
function listed(names) {
  return printable(names.slice(0, 4).join(", ")) + (names.length > 4 ? ` and ${names.length - 4} more` : "");
}

/** @param {Client} client @returns {Child[]} */
function clientFacts(client) {
  const { library, principal, acks, writes, reads, waiting, written, errors, retries, last_error, throttled_ms } =
    client;
  const levels = acks.map((level) => (level === -1 ? "all" : level)).join(", ");
  const failures = [counted(errors, "error"), retries > 0 && counted(retries, "retry", "retries")].filter(Boolean);
  return [
    writes.length > 0 &&
      h("p", {}, `→ ${listed(writes)} · acks=${levels} · ${written.toLocaleString("en")}\u00a0written`),
    reads.length > 0 && h("p", {}, `← ${listed(reads)}`),
    ...waiting.map(([api, broker]) => h("p", "failure", `waits for ${api} at broker-${broker}`)),
    errors > 0 && h("p", "failure", `${failures.join(", ")} · last: ${last_error}`),
    throttled_ms !== null && h("p", "failure", `throttled for ${elapsed(throttled_ms)}`),
    principal !== null && h("p", {}, printable(principal)),
    library !== null && !library.startsWith("tercet") && h("p", {}, printable(library)),
  ];
}

/** @param {Group["in_flight"][number]} lock */
function inFlight({ partition, first_offset: first, last_offset: last, deliveries, client_id }) {
  const offsets = `${partition} at ${first === last ? first : `${first}–${last}`}`;
  const holder = client_id === null ? "" : ` with ${printable(client_id)}`;
  return h("p", "lock", term("in flight"), `: ${offsets}${holder}, delivery ${deliveries}`);
}

/** @param {Group} group @returns {Child[]} */
function groupFacts({ kind, state, coordinator, member_count, members, lag, in_flight }) {
  const standing = state === null ? "no coordinator answers" : `${state} · on broker-${coordinator}`;
  const member = (/** @type {Group["members"][number]} */ { client_id, assigned }) =>
    h("p", "member", h("b", {}, printable(client_id)), ` ${listed(assigned) || "has nothing"}`);
  return [
    h("p", /^(Stable|Empty)$/.test(state ?? "") ? "" : "failure", `${kind} · ${standing}`),
    h("p", {}, ...(lag ? [term("lag"), " ", h("b", {}, amount(lag))] : ["no offsets yet"])),
    ...members.map(member),
    member_count > members.length && h("p", {}, `and ${counted(member_count - members.length, "more member")}`),
    ...in_flight.map(inFlight),
  ];
}

/** @param {Transaction} transaction @returns {Child[]} */
function transactionFacts({ state, coordinator, producer_id, producer_epoch, partitions }) {
  return [
    h("p", OPEN_STATES.test(state) ? "failure" : "", `${state} · on broker-${coordinator}`),
    h("p", {}, `producer ${producer_id} · `, term("epoch"), ` ${producer_epoch}`),
    partitions.length > 0 && h("p", {}, `in ${listed(partitions)}`),
  ];
}

/** @param {Client} client @param {Group[]} groups */
function roleOf({ id, writes, reads }, groups) {
  const consumes = reads.length > 0 || groups.some(({ members }) => members.some((it) => it.client_id === id));
  return writes.length ? (consumes ? "reads and writes" : "producer") : consumes ? "consumer" : "client";
}

export class Clients {
  #list = byId("client-list");
  /** By kind and id. @type {Map<string, {element: HTMLElement, role: HTMLElement, facts: HTMLElement, button: HTMLButtonElement}>} */
  #cards = new Map();

  /** @param {((line: string) => void) | null} act Null where nothing can run. */
  constructor(act) {
    this.act = act;
  }

  /** @param {Frame} frame @param {ClientRequest[]} requests Those since the last frame. */
  show(frame, requests) {
    const { clients, groups, transactions, more_clients, more_groups } = frame;
    const writers = clients.filter((it) => it.is_connected && it.writes.length > 0);
    const rest = clients.filter((it) => !writers.includes(it)).sort((a, b) => +b.is_connected - +a.is_connected);
    const cards = [
      ...writers.map((it) => this.#clientCard(it, frame)),
      ...groups.map((it) => this.#card("group", it.id, "group", it, () => groupFacts(it))),
      ...transactions.map((it) => this.#card("transaction", it.id, "transaction", it, () => transactionFacts(it))),
      ...rest.map((it) => this.#clientCard(it, frame)),
    ].map((card) => card.element);
    for (const [key, { element }] of this.#cards) {
      if (cards.includes(element)) continue;
      element.remove();
      this.#cards.delete(key);
    }
    for (const [index, card] of cards.entries()) {
      if (this.#list.children[index] !== card) this.#list.insertBefore(card, this.#list.children[index] ?? null);
    }
    const more = [
      more_clients > 0 && counted(more_clients, "more client"),
      more_groups > 0 && counted(more_groups, "more group"),
    ];
    setText(
      byId("more-clients"),
      cards.length ? more.filter(Boolean).join(", ") : "No client has written or read yet.",
    );
    this.#fly(requests);
  }

  /** @param {string} kind @param {string} id @param {string} role @param {unknown} data @param {() => Child[]} facts */
  #card(kind, id, role, data, facts) {
    let card = this.#cards.get(`${kind} ${id}`);
    if (!card) {
      const parts = { role: h("small"), facts: h("div"), button: h("button", { hidden: true }) };
      const head = h("header", {}, h("h3", {}, printable(id) || "(no id)"), " ", parts.role, parts.button);
      card = { element: h("li", kind, head, parts.facts), ...parts };
      this.#cards.set(`${kind} ${id}`, card);
    }
    setText(card.role, role);
    redraw(card.facts, data, facts);
    return card;
  }

  /** @param {Client} client @param {Frame} frame */
  #clientCard(client, { faults, brokers, groups }) {
    const cuts = faults.filter(({ type, from }) => type === "cut" && from === `client:${client.id}`);
    const role = cuts.length ? "cut off" : roleOf(client, groups) + (client.is_connected ? "" : ", disconnected");
    const card = this.#card("client", client.id, role, client, () => clientFacts(client));
    const [verb, line] = cuts.length
      ? ["Reconnect", cuts.map(({ id }) => `heal ${id}`).join("; ")]
      : ["Cut off", sh`cut ${`client:${client.id}`} ${brokers.map(({ id }) => id).join(",")}`];
    card.element.classList.toggle("away", cuts.length > 0 || !client.is_connected);
    setText(card.button, verb);
    card.button.hidden = !this.act || client.id === "" || !(client.is_connected || cuts.length);
    card.button.ariaLabel = `${verb} ${printable(client.id)}`;
    card.button.title = printable(line);
    card.button.onclick = () => this.act?.(line);
    return card;
  }

  /** Sends each request from its client to its broker, and its answer back. @param {ClientRequest[]} requests */
  #fly(requests) {
    const sky = byId("flights");
    if (stillness.matches || !this.#list.checkVisibility()) return;
    const kinds = new Map(requests.map((it) => [`${it.client} ${it.broker} ${it.api} ${it.error}`, it]));
    const fresh = [...kinds].filter(([kind]) => ![...sky.children].some((it) => it.getAttribute("data-kind") === kind));
    const column = byId("clients").getBoundingClientRect();
    const room = Math.max(0, FLIGHTS_AT_ONCE - sky.childElementCount);
    for (const [index, [kind, { client, broker, api, error }]] of fresh
      .slice(Math.max(0, fresh.length - room))
      .entries()) {
      const from = this.#cards.get(`client ${client}`)?.element.getBoundingClientRect();
      const to = document.querySelector(`#brokers [data-broker="${broker}"]`)?.getBoundingClientRect();
      if (!from || !to || from.top < column.top || from.top > column.bottom) continue;
      const flight = sky.appendChild(h("span", error ? "refused" : "", error ? `${api} ✕` : api));
      flight.dataset.kind = kind;
      const [home, away] = [`${from.left}px ${from.top + 4}px`, `${to.left + to.width / 2}px ${to.bottom - 12}px`];
      const way = { translate: [home, away, home], scale: [0, 1, 1, 1, 0] };
      flight.animate(way, { duration: 2 * FLIGHT_MS, delay: index * 150, easing: "ease-in-out" }).onfinish = () =>
        flight.remove();
    }
  }
}
