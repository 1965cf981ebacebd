// What the page and the cluster behind it say to each other. None of this is public: both ship together.
// From the binary each is a request under /playground/. On the static site it is a message to a worker.
// A failure is {"error": {"kind", "message"}}, as in the control API. A session that has ended is "not_found".
//
//   hello                          Hello
//   recording  {scenario, seed}    Recording         (play only)
//   export     {scenario, seed}    a page to save    (the binary only)
//   open       Opening             {session}
//   ask        {session, request}  see `Answers`
//   close      {session}           {}

export interface Hello {
  mode: "live" | "play";
  /** The scenario that `tercet play` was given. */
  start: string | null;
  /** By chapter. Empty when live. */
  scenarios: { name: string; chapter: string; title: string; summary: string }[];
  paths: Path[];
  /** For clients of a live cluster. */
  bootstrap: string | null;
}

/** The scenarios in the order that suits one kind of reader. */
export interface Path {
  name: string;
  title: string;
  summary: string;
  scenarios: string[];
}

/** The whole cluster at one moment. */
export interface Frame {
  /** By how much `warp` has aged what is stored, in all. */
  warped_ms: number;
  brokers: { id: number; rack: string | null; state: NodeState; fenced: boolean }[];
  controllers: { id: number; state: NodeState; active: boolean }[];
  faults: Fault[];
  /** By topic and number. Those of internal topics come last, and only if they hold something. */
  partitions: Partition[];
  /** How many more there are, beyond the 1,000 that a frame holds. */
  more_partitions: number;
  clients: Client[];
  more_clients: number;
  groups: Group[];
  more_groups: number;
  transactions: Transaction[];
  /** Also of all that the frame leaves out. */
  totals: { follower_lag: Sum; group_lag: Sum; bytes: number; under_replicated: number; cleaned: number };
}

export interface Sum {
  known: number;
  /** Some part is unknown, so the whole may be more. */
  is_partial: boolean;
}

/** All connections that have one client id. */
export interface Client {
  id: string;
  library: string | null;
  principal: string | null;
  is_connected: boolean;
  /** -1 is all. */
  acks: number[];
  writes: string[];
  reads: string[];
  groups: string[];
  /** Each an API and a broker. */
  waiting: [string, number][];
  written: number;
  errors: number;
  retries: number;
  last_error: string | null;
  /** By a quota, in its last request. */
  throttled_ms: number | null;
}

export interface Group {
  id: string;
  kind: string;
  /** Null while no coordinator answers for it. */
  state: string | null;
  coordinator: number | null;
  member_count: number;
  members: { client_id: string; assigned: string[] }[];
  /** Null if it has no offset anywhere. */
  lag: Sum | null;
  in_flight: {
    partition: string;
    first_offset: number;
    last_offset: number;
    deliveries: number;
    client_id: string | null;
  }[];
}

export interface Transaction {
  id: string;
  coordinator: number;
  state: string;
  producer_id: number;
  producer_epoch: number;
  partitions: string[];
}

/** One that has ended. Heartbeats and empty fetches are left out, and under load all but the latest and the failed. */
export interface ClientRequest {
  /** Since 1970, when the broker read it. */
  at_ms: number;
  took_ms: number;
  client: string;
  broker: number;
  api: string;
  error: string | null;
  is_retry: boolean;
  /** The line that `tercet trace` prints. */
  text: string;
}

export type NodeState = "starting" | "running" | "stopping" | "paused" | "unresponsive" | "down";

export interface Fault {
  id: number;
  /** The name of its command, as in `stall`. */
  type: string;
  /** As in `broker-3`; of a link, its first side. Null for a rule on all brokers. */
  node: string | null;
  /** Of a link, as in `client:shop`. */
  from?: string;
  /** The command that would cause it. */
  text: string;
}

export interface Partition {
  topic: string;
  topic_id: string;
  partition: number;
  leader: number | null;
  leader_epoch: number;
  isr: number[];
  /** Out of the ISR, and yet known to have all that is committed. */
  eligible: number[];
  /** By a reassignment. */
  adding: number[];
  removing: number[];
  min_isr: number;
  under_replicated: boolean;
  compacted: boolean;
  /** In the order of the replica list. */
  replicas: Replica[];
  /** Committed offsets. */
  groups: { group: string; offset: number }[];
}

/** Offsets are null when the broker cannot tell; its segments are then read from its files. */
export interface Replica {
  broker: number;
  broker_state: NodeState;
  stalled: boolean;
  /** The epoch in which its own broker believes that it leads. */
  leads_in: number | null;
  /** The last ones, while the cluster has three partitions at most. */
  records: { offset: number; key: string | null; value: string | null; marker?: string }[];
  has_earlier_records: boolean;
  log_start: number | null;
  high_watermark: number | null;
  last_stable_offset: number | null;
  /** Oldest first. */
  open_transactions: { producer_id: number; producer_epoch: number; first_offset: number }[];
  log_end: number | null;
  lag: number | null;
  /** Oldest first. Beyond 64, the first entry stands for all the older ones together. */
  segments: { base_offset: number; bytes: number }[];
  failure: string | null;
  /** Added by the page, just after a truncation. */
  cut_to?: number;
}

/** Each type has more fields: see `proto/src/events/kind.rs`. */
export interface ClusterEvent {
  at_ms: number;
  node?: string | null;
  /** `folded` stands for many about internal topics. */
  type: string;
  /** It is the first to go when there is no room. */
  is_detail: boolean;
  /** The line that `tercet events` prints: the time, the node, and plain words. */
  text: string;
  /** As in `orders-0`. */
  partition?: string;
  /** Of `log_truncated`, an offset. */
  to?: unknown;
}

/** A scenario, played to its end. An exported page holds one in `<script type="application/json" id="recording">`. */
export interface Recording {
  name: string;
  title: string;
  summary: string;
  takeaway: string;
  seed: number;
  passed: boolean;
  settings: { name: string; values: string[]; meaning: string; default: string | null; kafka_default: string | null }[];
  /** Since 1970. Virtual time begins a little earlier, at 2026-01-01T00:00:00Z. */
  began_ms: number;
  steps: Step[];
  /** In order. There is one as each step begins, as each line is typed and ends, and between those on a change. */
  moments: Moment[];
  frames: Frame[];
  events: ClusterEvent[];
  requests: ClientRequest[];
}

export interface Step {
  title: string;
  text: string;
  at_ms: number;
  lines: RecordingLine[];
  /** An index of `moments`: the one that the text describes. */
  moment: number;
  /** The answer counts from 1. */
  prediction: { question: string; choices: string[]; answer: number } | null;
}

/** What follows `at_ms` is missing if the story broke off before the line ended. */
export interface RecordingLine {
  say: string;
  prompt: string;
  line: string;
  /** Given if the story does not wait for it. */
  terminal?: number;
  at_ms: number;
  ended_ms: number;
  /** For how long it was repeated before the try that is shown. */
  repeated_ms: number;
  output: string;
  exit_code: number;
  /** Each completes "Expected". */
  unmet: string[];
}

export interface Moment {
  /** Since the start. Many lines take no virtual time at all. */
  at_ms: number;
  /** An index of `steps`. */
  step: number;
  /** How many lines of the whole recording have been typed, and the index of the one that ends here. */
  typed: number;
  ends: number | null;
  /** An index of `frames`. Moments share a frame while nothing changes, so take the time from the moment. */
  frame: number;
  /** How many of `events` and of `requests` there have been. */
  events: number;
  requests: number;
}

/** All that a virtual cluster's state follows from. A live cluster ignores it. */
export interface Opening {
  /** Null for free play. */
  scenario: string | null;
  seed: number | null;
  /** How many of the scenario's lines are typed first. */
  lines: number;
  /** The last of those is ended at `until_ms`. */
  cuts_short?: boolean;
  /** When, in which terminal, and what. `^C` is an interrupt. */
  typed: [number, number, string][];
  until_ms: number;
}

/** What a session can be asked, and what it answers. */
export interface Answers {
  /** Virtual time moves only by this, 60,000 at most. */
  tick: [{ advance_ms: number }, Ticked];
  /** Terminal 1 is the one that is typed in. Each runs one line at a time. An interrupt has no run. */
  enter: [{ terminal: number; line: string }, { at_ms: number; run: number | null }];
  complete: [{ before: string }, Completion];
  segment: [SegmentQuery, SegmentPage];
  save: [object, { file: string }];
}

export interface Ticked {
  /** Since the start, and since 1970. */
  at_ms: number;
  wall_ms: number;
  /** What the opening holds has not all been repeated yet. */
  is_replaying: boolean;
  frame: Frame;
  /** Since the last tick, as are the requests. */
  events: ClusterEvent[];
  requests: ClientRequest[];
  /** Those that are running, or have ended since the last tick. */
  runs: Run[];
  /** Of terminal 1, unless a line runs there. */
  prompt: string | null;
}

export interface Run {
  number: number;
  terminal: number;
  prompt: string;
  line: string;
  /** Since the last tick. Plain text, which may hold control characters; `clear` prints ESC[H ESC[2J. */
  output: string;
  exit_code: number | null;
}

export interface Completion {
  /** The text before the word that is completed. */
  stem: string;
  candidates: string[];
}

export interface SegmentQuery {
  broker: number;
  /** As in `orders-0`. */
  partition: string;
  topic_id: string;
  base_offset: number;
  /** The last batch that the page has. */
  after?: Anchor;
  /** Asks for more records of that batch, and not for the batches after it. */
  skip_records?: number;
}

export interface Anchor {
  position: number;
  base_offset: number;
  crc: number;
}

export interface SegmentPage {
  /** As in `orders-0/00000000000000000004.log`. */
  file: string;
  bytes: number;
  /** The base offsets of all the replica's segments. */
  segments: number[];
  /** The file no longer has `after` in its place, and so this page is from its start. */
  is_rewritten: boolean;
  batches: Batch[];
  has_more: boolean;
  /** Why the rest of the file cannot be read. */
  damage: string | null;
  /** What `why PARTITION` prints. */
  why: string;
}

export interface Batch {
  anchor: Anchor;
  bytes: number;
  last_offset: number;
  leader_epoch: number;
  count: number;
  codec: string;
  crc_ok: boolean;
  /** `commit` or `abort`, if it ends a transaction. */
  marker: string | null;
  /** 50 at most. */
  records: StoredRecord[];
  /** Why the records cannot be read. */
  problem: string | null;
  /** The batch's bytes in order, field by field: its header, and its first records. */
  fields: Field[];
}

export interface StoredRecord {
  offset: number;
  timestamp: number;
  key: Shown | null;
  value: Shown | null;
  headers: [Shown, Shown | null][];
  more_headers: number;
}

/** A null value is a tombstone. */
export interface Shown {
  /** The first 200 characters, or for binary data the first 64 bytes in hex. */
  text: string;
  binary: boolean;
  bytes: number;
  cut: boolean;
}

export interface Field {
  name: string;
  /** Null in the batch's header; otherwise which record it belongs to. */
  record: number | null;
  position: number;
  bytes: number;
  /** The first 32 bytes, as in `00 1f`. */
  hex: string;
  value: string;
}
