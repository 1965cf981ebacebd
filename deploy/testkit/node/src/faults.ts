// Faults, and their scopes.

import { Api, type Json, type Target, TercetError } from "./api";
import type { Waiting } from "./waits";

export interface Lasting {
  /** It heals by itself after so long. */
  forMs?: number;
}

/** It needs one of `error`, `delayMs`, `hold`, `throttleMs`, `dropRequest` and `dropResponse`. */
export interface RuleOptions extends Lasting {
  error?: string;
  /** The request is carried out before it is answered with the error, or before its answer is held. */
  afterApply?: boolean;
  delayMs?: number;
  hold?: boolean;
  throttleMs?: number;
  dropRequest?: boolean;
  dropResponse?: boolean;
  broker?: Target;
  topic?: string;
  partition?: number;
  group?: string;
  transactionalId?: string;
  clientId?: string;
  user?: string;
  percent?: number;
  /** This and `times` count on each broker, unless it is `clusterWide`. */
  skip?: number;
  times?: number;
  clusterWide?: boolean;
}

interface SlowOptions extends Lasting {
  latencyMs?: number;
  jitterMs?: number;
  lossPercent?: number;
  /** In bytes a second. */
  rate?: number;
  oneWay?: boolean;
}

interface DenyOptions extends Lasting {
  topic?: string;
  group?: string;
  transactionalId?: string;
  cluster?: boolean;
  /** Such as `Write`. Without it, all. */
  operation?: string;
}

interface QuotaOptions extends Lasting {
  user?: string;
  clientId?: string;
  producerByteRate?: number;
  consumerByteRate?: number;
  requestPercentage?: number;
}

type Flaw = "expired" | "wrong-name" | "untrusted" | "rotated";

/** A fault that is in force. */
export class Fault {
  /** One for each node or link that the target named. */
  readonly ids: number[];
  /** The brokers that the target named. */
  readonly brokers: number[];
  readonly #api: Api;
  readonly #own: number[];

  constructor(api: Api, { faults, repeated = [] }: Json) {
    const standing = repeated.filter((it: Json) => it.until_ms == null).map((it: Json) => it.id);
    this.#api = api;
    this.ids = faults.map((it: Json) => it.id);
    this.brokers = faults.flatMap((it: Json) => it.broker ?? []);
    this.#own = this.ids.filter((id) => !standing.includes(id));
  }

  /** The one broker that the target named. */
  get broker(): number {
    if (this.brokers.length === 1) return this.brokers[0];
    throw new TercetError(`the fault is on brokers [${this.brokers}], not on exactly one`, "invalid_request");
  }

  /** Waits for proof that it fired: so many hits on each node or link. It may have been healed since. */
  async waitHits(hits = 1, options: Waiting = {}): Promise<void> {
    for (const id of this.ids) await this.#api.post("wait/hits", { ...options, id, hits });
  }

  /** Lifts it, and starts again a node that it took down. */
  heal(): Promise<void> {
    return this.#lift(this.ids);
  }

  /** Runs `body`, and then heals the fault however that ended, unless it was in force before. */
  async during<T>(body: (fault: Fault) => T | Promise<T>): Promise<T> {
    let result: T;
    try {
      result = await body(this);
    } catch (failure) {
      // The test's own failure is the one to report.
      await this.#lift(this.#own).catch(() => {});
      throw failure;
    }
    await this.#lift(this.#own);
    return result;
  }

  async #lift(ids: number[]): Promise<void> {
    const failures: unknown[] = [];
    for (const id of ids) await this.#api.post("heal", { id }).catch((failure) => failures.push(failure));
    if (failures.length > 0) throw failures[0];
  }
}

export class Faults extends Api {
  /** Any fault of the control API, with any of its options. */
  async inject(route: string, body: object): Promise<Fault> {
    return new Fault(this, await this.post(route, body));
  }

  /** Stops its fetching as a follower. It still heartbeats, and serves what it leads. */
  stall(target: Target, options: Lasting & { topic?: string; partition?: number } = {}): Promise<Fault> {
    return this.inject("stall", { ...options, target: String(target) });
  }

  /** SIGKILL. */
  kill(target: Target, options: Lasting = {}): Promise<Fault> {
    return this.inject("kill", { ...options, target: String(target) });
  }

  /** Controlled shutdown. */
  stop(target: Target, options: Lasting = {}): Promise<Fault> {
    return this.inject("stop", { ...options, target: String(target) });
  }

  /** SIGSTOP. */
  pause(target: Target, options: Lasting = {}): Promise<Fault> {
    return this.inject("pause", { ...options, target: String(target) });
  }

  /** Kills it, and loses what it had not synced, or with `torn` a random part of that. */
  powercut(target: Target, options: Lasting & { torn?: boolean } = {}): Promise<Fault> {
    return this.inject("powercut", { ...options, target: String(target) });
  }

  /** Kills a node, and loses its disk. */
  wipe(target: Target, options: Lasting = {}): Promise<Fault> {
    return this.inject("wipe", { ...options, target: String(target) });
  }

  /** Cuts it from every other node, but not from clients. */
  isolate(target: Target, options: Lasting = {}): Promise<Fault> {
    return this.inject("isolate", { ...options, target: String(target) });
  }

  /** Silences a link. Either side may be `clients`. */
  cut(from: Target, to: Target, options: Lasting & { oneWay?: boolean } = {}): Promise<Fault> {
    return this.inject("cut", { ...options, from: String(from), to: String(to) });
  }

  /** Delays or loses a link's messages, or limits its rate. Either side may be `clients`. */
  slow(from: Target, to: Target, options: SlowOptions): Promise<Fault> {
    return this.inject("slow", { ...options, from: String(from), to: String(to) });
  }

  /** Its writes hit ENOSPC, at once or when its directory holds `atBytes`. */
  diskFull(target: Target, options: Lasting & { atBytes?: number } = {}): Promise<Fault> {
    return this.inject("disk", { ...options, target: String(target), mode: "full" });
  }

  /** Its writes hit EIO. */
  diskFail(target: Target, options: Lasting = {}): Promise<Fault> {
    return this.inject("disk", { ...options, target: String(target), mode: "fail" });
  }

  /** Its writes take longer. */
  diskSlow(target: Target, options: Lasting & { latencyMs?: number } = {}): Promise<Fault> {
    return this.inject("disk", { ...options, target: String(target), mode: "slow" });
  }

  /** Interferes with clients' requests of a kind, such as `Produce`. */
  rule(api: string, options: RuleOptions): Promise<Fault> {
    return this.inject("rule", { ...options, api, broker: options.broker?.toString() });
  }

  /** Has a broker, or `all`, show another certificate, and closes its connections. */
  certificate(target: Target, flaw: Flaw, options: Lasting & { keepConnections?: boolean } = {}): Promise<Fault> {
    return this.inject("certificate", { ...options, target: String(target), flaw });
  }

  /** Refuses a user's logins, and closes its connections. */
  revoke(user: string, options: Lasting & { keepConnections?: boolean } = {}): Promise<Fault> {
    return this.inject("revoke", { ...options, user });
  }

  /** Takes an operation on one resource, or all of them, away from a user. */
  deny(user: string, options: DenyOptions): Promise<Fault> {
    return this.inject("deny", { ...options, user });
  }

  /** Limits a user, a client id or each client id, on each broker. */
  quota(options: QuotaOptions): Promise<Fault> {
    return this.inject("quota", options);
  }

  /** Lifts every fault, and starts every node that is down. */
  async heal(): Promise<void> {
    await this.post("heal");
  }

  /** Starts a node that is down. */
  async start(target: Target): Promise<void> {
    await this.post("start", { target: String(target) });
  }

  /** Lets a paused node run again. */
  async resume(target: Target): Promise<void> {
    await this.post("resume", { target: String(target) });
  }

  /** Expires a group's members now, forcing a rebalance. `member` is a member, instance or client id. */
  async evict(group: string, options: { member?: string } = {}): Promise<void> {
    await this.post("evict", { ...options, group });
  }
}
