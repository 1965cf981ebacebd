// Waiting for a state, and checking for losses.

import { type Target, TercetError } from "./api";
import { Faults } from "./faults";

export interface Waiting {
  /** Without it, 30 seconds. */
  timeoutMs?: number;
}

/** A partition as it stood when a wait ended. */
export interface Partition {
  leader: number | null;
  leaderEpoch: number;
  replicas: number[];
  isr: number[];
}

/** What `tercet check` found. */
export interface CheckReport {
  /** False if a record was lost, replicas differ, or something could not be judged that was not expected. */
  ok: boolean;
  /** False if anything could not be judged, expected or not. */
  complete: boolean;
  acknowledged: number;
  lostRecords: number;
  text: string;
}

type Isr = { members: number[] } | { size: number } | { without: number };

export class Waits extends Faults {
  /** Waits until every node is up, every ISR is full and all brokers agree. */
  async waitHealthy(options: Waiting = {}): Promise<void> {
    await this.post("wait/healthy", options);
  }

  /** Waits for the ISR of a partition, such as `orders-0`. */
  waitIsr(partition: string, options: Isr & Waiting): Promise<Partition> {
    return this.#wait("isr", { ...options, partition });
  }

  /** Waits until a partition has a leader, and returns it. */
  async waitLeader(
    partition: string,
    { otherThan, ...options }: Waiting & { otherThan?: number } = {},
  ): Promise<number> {
    return (await this.post("wait/leader", { ...options, partition, not: otherThan })).leader;
  }

  /** Waits until the leader's high watermark is `offset` or more. */
  waitHighWatermark(partition: string, offset: number, options: Waiting = {}): Promise<Partition> {
    return this.#wait("high-watermark", { ...options, partition, offset });
  }

  /** Waits until the leader's log start offset is `offset` or more. */
  waitLogStart(partition: string, offset: number, options: Waiting = {}): Promise<Partition> {
    return this.#wait("log-start", { ...options, partition, offset });
  }

  /** Waits until a group is stable with exactly so many members. */
  async waitGroup(group: string, members: number, options: Waiting = {}): Promise<void> {
    await this.post("wait/group", { ...options, group, members });
  }

  /** Waits until a group's lag is `lag` or less. */
  async waitLag(group: string, lag = 0, options: Waiting = {}): Promise<void> {
    await this.post("wait/lag", { ...options, group, lag });
  }

  /** Waits until a transactional id is in a state, such as `Ongoing` or `CompleteCommit`. */
  async waitTransaction(transactionalId: string, state: string, options: Waiting = {}): Promise<void> {
    await this.post("wait/transaction", { ...options, transactionalId, state });
  }

  /**
   * Fails if an acknowledged record was lost, replicas differ or not all could be judged. The replicas on the brokers
   * in `expectDown` need not be judged.
   */
  async check(options: { expectDown?: Target | Target[] } = {}): Promise<void> {
    const report = await this.checkReport(options);
    if (!report.ok) throw new TercetError(report.text);
  }

  /** What `check` finds, for a test that expects a loss. */
  async checkReport({ expectDown = [], ...options }: { expectDown?: Target | Target[] } = {}): Promise<CheckReport> {
    const found = await this.post("check", { ...options, expectDown: [expectDown].flat().map(String) });
    const { ok, complete, acknowledged, text } = found;
    return { ok, complete, acknowledged, lostRecords: found.lost_records, text };
  }

  async #wait(what: string, body: object): Promise<Partition> {
    const { leader, leader_epoch: leaderEpoch, replicas, isr } = await this.post(`wait/${what}`, body);
    return { leader, leaderEpoch, replicas, isr };
  }
}
