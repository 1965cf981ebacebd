// A cluster, and what can be done to it.

import { type Json, type Target, TercetError } from "./api";
import { type NewRecord, type Position, stored, type StoredRecord, written } from "./records";
import { Supervisor } from "./supervisor";
import { type Waiting, Waits } from "./waits";

type Settings = Record<string, string | number | boolean>;

export interface ClusterOptions {
  /** A `tercet.toml`. */
  file?: string;
  /** A production broker's file. */
  properties?: string;
  brokers?: number;
  racks?: string[];
  controllers?: number;
  /** Broker settings. */
  settings?: Settings;
  timing?: "fast" | "kafka";
  tls?: boolean;
  mtls?: boolean;
  sasl?: boolean;
  acls?: boolean;
  /** Each is `NAME` or `NAME:PASSWORD`. */
  users?: string[];
  /** Any other flags of `tercet up`. */
  args?: string[];
}

export interface TopicOptions {
  partitions?: number;
  replicationFactor?: number;
  /** Each partition's brokers, leader first. */
  assignment?: number[][];
  configs?: Settings;
}

interface ReadOptions extends Waiting {
  partition?: number;
  /** The offset at which that partition begins. */
  from?: number;
  /** Wait until there are at least so many. */
  count?: number;
  uncommitted?: boolean;
}

interface TraceOptions {
  /** Without it, all kinds but heartbeats and empty fetches. */
  apis?: string[];
  clientId?: string;
  user?: string;
  topic?: string;
  group?: string;
  transactionalId?: string;
  errors?: boolean;
}

interface ClientOptions {
  user?: string;
  mechanism?: string;
  listener?: string;
  format?: "librdkafka" | "java" | "env";
}

function upFlags({ settings = {}, users = [], args = [], ...named }: ClusterOptions): string[] {
  const given = Object.entries(named).filter(
    ([, value]) => value !== undefined && value !== false && `${value}` !== "",
  );
  return [
    ...given.map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`)),
    ...Object.entries(settings).map(([name, value]) => `--set=${name}=${value}`),
    ...users.map((user) => `--user=${user}`),
    ...args,
  ];
}

/** A cluster on free ports, which ends when it is closed, or with this process at the latest. */
export class Cluster extends Waits {
  /** A client's `bootstrap.servers`. */
  readonly bootstrap: string;
  /** The same as a list, which is how kafkajs takes it. */
  readonly addresses: string[];
  /** Where the data is. */
  readonly dir: string;
  readonly #supervisor: Supervisor;

  private constructor(supervisor: Supervisor) {
    super(supervisor.ready);
    this.#supervisor = supervisor;
    this.bootstrap = supervisor.ready.bootstrap;
    this.addresses = this.bootstrap.split(",");
    this.dir = supervisor.ready.dir;
  }

  /** Returns when clients can use it. */
  static async start(options: ClusterOptions = {}): Promise<Cluster> {
    return new Cluster(await Supervisor.start(upFlags(options)));
  }

  /** Stops every node, and removes the data unless it was kept. */
  close(): Promise<void> {
    return this.#supervisor.close();
  }

  /** As a failed test prints them. */
  recentEvents(): Promise<string> {
    return this.get("events/summary").then(
      (summary) => `Tercet's recent events:\n${summary.text}`,
      (failure) => `Tercet has no events to show: ${failure}\n`,
    );
  }

  /** Keeps the data, and returns the recent events and where the data is. */
  postMortem(): Promise<string> {
    return this.post("keep").then(
      async () => `${await this.recentEvents()}Tercet's data is kept in ${this.dir}`,
      (failure) => `Tercet has no events to show: ${failure}`,
    );
  }

  /** Runs a `tercet` command on this cluster, and returns what it printed. */
  run(...args: string[]): Promise<string> {
    return this.#supervisor.run(args);
  }

  /** All that a client needs to connect, as this user or as the first. The names are librdkafka's by default. */
  async clientConfig({ format = "librdkafka", ...options }: ClientOptions = {}): Promise<Record<string, string>> {
    return (await this.get("client-config", options))[format];
  }

  /** Creates a topic. If it exists already, it must match all that is given. */
  async createTopic(name: string, { configs = {}, ...options }: TopicOptions = {}): Promise<void> {
    const texts = Object.fromEntries(Object.entries(configs).map(([key, value]) => [key, String(value)]));
    await this.post("topics", { ...options, name, configs: texts });
  }

  /** Writes records, or bare values, with acks=all, and returns where each went. */
  async produce(topic: string, ...records: (NewRecord | string | Uint8Array)[]): Promise<Position[]> {
    return (await this.post("produce", { topic, records: records.map(written) })).positions;
  }

  /** A topic's committed records, by partition and offset. */
  async read(topic: string, options: ReadOptions = {}): Promise<StoredRecord[]> {
    return (await this.get("records", { ...options, topic })).records.map(stored);
  }

  /** Who has connected, with the settings that their requests reveal, and `warnings`. */
  async clients(): Promise<Json[]> {
    return (await this.get("clients")).clients;
  }

  /** Clients' requests in order. It fails if some are missing, since a count would then be wrong. */
  async trace({ apis, ...options }: TraceOptions = {}): Promise<Json[]> {
    const { requests, missed, silent } = await this.get("trace", { ...options, api: apis?.join(",") || undefined });
    if (missed === 0 && silent.length === 0) return requests;
    const cause = silent.length > 0 ? `${silent.join(", ")} did not answer` : "it holds only the latest";
    throw new TercetError(`the trace is not whole, because ${cause}; get("trace") gives the rest`, "unavailable");
  }

  /** Starts one more broker, and returns its id. */
  async addBroker(options: { rack?: string } = {}): Promise<number> {
    return (await this.post("add-broker", options)).id;
  }

  /** Takes a broker out for good. It must have no replicas, unless `drain` is to move them first. */
  async removeBroker(target: Target, options: { drain?: boolean; timeoutMs?: number } = {}): Promise<void> {
    await this.post("remove-broker", { ...options, target: String(target) });
  }

  /** Stops nodes, or `all`, and starts them again. If `rolling`, one by one, waiting for health each time. */
  async restart(target: Target, options: { rolling?: boolean; timeoutMs?: number } = {}): Promise<void> {
    await this.post("restart", { ...options, target: String(target) });
  }

  /** Keeps the whole cluster's state. */
  async snapshot(name: string): Promise<void> {
    await this.post("snapshot", { name });
  }

  /** Frees its name and its room. */
  async deleteSnapshot(name: string): Promise<void> {
    await this.post("delete-snapshot", { name });
  }

  /** Goes back to a snapshot, on the same ports. */
  async restore(name: string): Promise<void> {
    await this.post("restore", { name });
  }

  /** Goes back to how the cluster began, on the same ports. */
  async reset(): Promise<void> {
    await this.post("reset");
  }

  /** Seals the active segment of every replica. */
  async roll(topic: string): Promise<void> {
    await this.post("roll", { topic });
  }

  /** Makes one pass of the cleaner on every replica. */
  async compact(topic: string): Promise<void> {
    await this.post("compact", { topic });
  }

  /** Applies retention on every replica. */
  async retain(topic: string): Promise<void> {
    await this.post("retain", { topic });
  }

  /** Ages all that is stored, and lets retention and the cleaner catch up. */
  async warp(byMs: number): Promise<void> {
    await this.post("warp", { byMs });
  }
}
