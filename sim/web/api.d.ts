// What the page and its server say to each other. These routes are not public: both ship in one binary.
// A failure is {"error": {"kind", "message"}}, as in the control API. A session that has expired is a 404.
//
//   GET  /playground/hello                          Hello
//   GET  /playground/recording?scenario&seed             Recording           (play only)
//   GET  /playground/export?scenario&seed           a page to save (play only)
//   POST /playground/open      Opening              Opened
//   POST /playground/tick      Tick                 Ticked
//   POST /playground/enter     Entry                {}             409 while that terminal is busy
//   POST /playground/interrupt {session, terminal_name}      {}
//   POST /playground/complete  {session, before}    Completion
//   POST /playground/segment   SegmentQuery         SegmentPage
//   POST /playground/save      {session}            {file: string} (play only)
//   POST /playground/close     {session}            {}

export interface Hello {
  mode: "live" | "play";
  /** The scenario that `tercet play` was given. */
  start: string | null;
  /** In the order of the course. Empty when live. */
  scenarios: { name: string; chapter: string; title: string; summary: string }[];
  /** For clients of a live cluster. */
  bootstrap: string | null;
}

/** The whole cluster at one moment. */
export interface Frame {
  /** Milliseconds since 1970. Virtual time begins at 2026-01-01T00:00:00Z. */
  at_ms: number;
  brokers: { id: number; state: NodeState; fenced: boolean }[];
  controllers: { id: number; state: NodeState; active: boolean }[];
  faults: Fault[];
  /** By topic and number. Those of `__consumer_offsets` come last, and only if they hold something. */
  partitions: Partition[];
  /** How many more there are, beyond the 1,000 that a frame holds. */
  more_partitions: number;
}

export type NodeState = "starting" | "running" | "stopping" | "paused" | "unresponsive" | "down";

export interface Fault {
  id: number;
  /** The name of its command, as in `stall`. */
  type: string;
  /** As in `broker-3`; of a link, its first side. Null for a rule on all brokers. */
  node: string | null;
  /** The command that would cause it. */
  text: string;
}

export interface Partition {
  topic: string;
  partition: number;
  leader: number | null;
  leader_epoch: number;
  isr: number[];
  min_isr: number;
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
  number: number;
  at_ms: number;
  node: string | null;
  type: string;
  /** The line that `tercet events` prints: the time, the node, and plain words. */
  text: string;
  /** As in `orders-0`. */
  partition?: string;
  /** Of `log_compacted`. */
  records_removed?: number;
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
  steps: { title: string; text: string; at_ms: number; lines: RecordingLine[] }[];
  /** In order. There is one as each step begins, as each line is typed and ends, and between those on a change. */
  moments: Moment[];
  frames: Frame[];
  events: ClusterEvent[];
}

export interface RecordingLine {
  say: string;
  prompt: string;
  line: string;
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
  /** How many lines of the whole recording have been typed, and how many of those have ended. */
  typed: number;
  ended: number;
  /** An index of `frames`. Moments share a frame while nothing changes, so take the time from the moment. */
  frame: number;
  /** How many of `events` have happened. */
  events: number;
}

/** Live, `{}` opens terminals on the cluster. In play, `{}` starts a cluster for free play. */
export interface Opening {
  /** Replays it until so many `lines` have ended, and hands over its cluster and its terminal. */
  scenario?: string;
  lines?: number;
  seed?: number;
}

export interface Opened {
  session: string;
}

/** A session has two terminals, so that buttons work while a typed line runs. Each runs one line at a time. */
export type TerminalName = "terminal" | "action" | "cure";

export interface Entry {
  session: string;
  terminal_name: TerminalName;
  line: string;
}

export interface Tick {
  session: string;
  /** Virtual time moves only by this, 60,000 at most; a line that is running needs it too. Ignored when live. */
  advance_ms: number;
  /** The number of the last event that the page has. */
  after: number;
}

export interface Ticked {
  frame: Frame;
  /** The last 200 at most. */
  events: ClusterEvent[];
  terminal: TerminalState;
  action: TerminalState;
  cure: TerminalState;
}

export interface TerminalState {
  /** Since the last tick. Plain text, which may hold control characters; `clear` prints ESC[H ESC[2J. */
  output: string;
  running: boolean;
  /** Of the last line that ended. */
  exit_code: number;
  prompt: string;
}

export interface Completion {
  /** The text before the word that is completed. */
  stem: string;
  candidates: string[];
}

export interface SegmentQuery {
  session: string;
  broker: number;
  /** As in `orders-0`. */
  partition: string;
  base_offset: number;
  /** The byte to begin at: 0, or an earlier page's `next`. */
  from: number;
}

export interface SegmentPage {
  /** As in `orders-0/00000000000000000004.log`. */
  file: string;
  bytes: number;
  batches: Batch[];
  next: number | null;
  /** Why the rest of the file cannot be read. */
  damage: string | null;
  /** What `why PARTITION` prints. */
  why: string;
}

export interface Batch {
  position: number;
  bytes: number;
  base_offset: number;
  last_offset: number;
  leader_epoch: number;
  count: number;
  codec: string;
  crc_ok: boolean;
  /** The first 50. */
  records: { offset: number; timestamp: number; key: Shown | null; value: Shown | null; headers: number }[];
  /** Why the records cannot be read. */
  problem: string | null;
  /** The batch's bytes in order, field by field: its header, and its first records. */
  fields: Field[];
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
