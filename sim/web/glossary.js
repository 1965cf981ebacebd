// Kafka's words, each explained where it appears.
import { openDialog } from "./dialogs.js";
import { byId, h } from "./dom.js";
import { phrase } from "./words.js";

/** Each term, what it means, and how else the stories write it. @type {[string, string, string?][]} */
const TERMS = [
  [
    "acks",
    "Who must have a record before the producer is told that it is written: nobody (0), the leader (1), or every replica in the ISR (all).",
  ],
  [
    "batch",
    "Records that a producer sends together. A broker stores and copies a batch as it came, with one header and one checksum.",
  ],
  ["broker", "A server that stores replicas and serves clients."],
  [
    "committed",
    "A record is committed once the whole ISR has it. An offset is committed when a group stores it as the next one to read. A transaction is committed when its coordinator has stored that decision.",
  ],
  [
    "compaction",
    "Rewriting sealed segments so that only the latest record of each key is left. The thread that does it is the cleaner.",
    "cleaner",
  ],
  [
    "controller",
    "A server that keeps the cluster's metadata. The active one decides which brokers are alive, and who leads each partition.",
  ],
  [
    "coordinator",
    "The broker that keeps a group's members and offsets, or a transaction's state. It is the leader of one partition of an internal topic.",
  ],
  [
    "eligible",
    "A replica that is out of the ISR, and yet sure to have every committed record. It may be elected when the ISR is empty.",
  ],
  [
    "epoch",
    "A number that rises at each change of hands, so that a message from before the change can be refused. A partition's leader has one, and so do a broker, a producer and a group.",
    "epochs",
  ],
  [
    "fenced",
    "Shut out. The controller fences a broker whose heartbeats have stopped: it then leads nothing, and clients are not sent to it. A producer is fenced when a newer one takes its transactional id.",
    "fences",
  ],
  ["follower", "A replica that copies the leader's log, by fetching from it."],
  [
    "group",
    "Consumers that share the work of reading. In a consumer group each partition has one reader. In a share group each record does.",
  ],
  [
    "high watermark",
    "The offset before which every replica in the ISR has the records. Consumers read only up to there. Followers learn of it a little late.",
  ],
  [
    "in flight",
    "A record that a member of a share group has been given, and has not yet acknowledged. It is locked for that member for a time.",
  ],
  [
    "ISR",
    "The in-sync replicas: the leader, and the followers that keep up with it. `acks=all` waits for all of them, and the next leader is chosen among them.",
    "in-sync",
  ],
  [
    "lag",
    "How many records a reader is behind: a follower behind the leader's log end, or a group's committed offset behind the high watermark.",
  ],
  ["last stable offset", "The first offset of the oldest open transaction. A `read_committed` consumer stops there."],
  ["leader", "The one replica of a partition that takes writes and serves consumers."],
  ["log end", "The offset that the next record will get on this replica."],
  ["log start", "The first offset that can still be read. Retention moves it forward."],
  [
    "marker",
    "A record that ends a transaction in one partition, as a commit or an abort. It takes an offset, and applications never see it.",
    "markers",
  ],
  [
    "min ISR",
    "`min.insync.replicas`. While the ISR is smaller, `acks=all` writes are refused and the high watermark stands still.",
    "minimum ISR",
  ],
  ["offset", "A record's number in its partition. Retention and compaction never renumber the rest."],
  ["partition", "One ordered log of a topic."],
  [
    "reassignment",
    "Moving a partition's replicas to other brokers. The new ones are added and filled before the old ones are removed.",
  ],
  ["rebalance", "A group giving out its partitions anew, because a member has come or gone."],
  ["replica", "One broker's copy of a partition: a directory of segments."],
  ["retention", "Deleting a partition's oldest segments, by age or by size, whether or not they have been read."],
  [
    "segment",
    "One file of a replica's log, named for its first offset. Only the newest, the active one, is written to. The others are sealed.",
  ],
  ["tombstone", "A record with a key and a null value. On a compacted topic it deletes the key."],
  ["truncated", "Cut off at the end. A follower truncates whatever it has that its leader lacks.", "truncates"],
  [
    "unclean election",
    "Making a replica the leader though it may lack committed records, which are then lost.",
    "unclean elections",
  ],
  ["under-replicated", "Said of a partition that has a leader, and fewer replicas in its ISR than it should have."],
];

/** These are in nearly every sentence, so they are in the glossary, but are not marked in the text. */
const COMMON = ["acks", "batch", "broker", "committed", "group", "leader", "offset", "partition", "replica", "segment"];

const SPELLINGS = new Map(
  TERMS.filter(([name]) => !COMMON.includes(name)).flatMap(([name, , other]) =>
    [name, other ?? name].map((spelling) => [spelling.toLowerCase(), name]),
  ),
);
const ANY_TERM = new RegExp(`(?<![\\w.-])((?:${[...SPELLINGS.keys()].join("|")})(?:'s)?)(?![\\w-]|\\.\\w)`, "i");

/** A word in the picture. The keyboard reaches its meaning through the menu. @param {string} name */
export function term(name, text = name) {
  const element = h("span", "term", text);
  element.dataset.term = name;
  return element;
}

/** Makes a button of each term's first mention. @param {HTMLElement[]} paragraphs */
export function explained(paragraphs) {
  const seen = new Set();
  /** @param {string} part @param {number} index */
  const mark = (part, index) => {
    const name = index % 2 ? SPELLINGS.get(part.toLowerCase().replace(/'s$/, "")) : undefined;
    if (!name || seen.has(name)) return part;
    seen.add(name);
    const button = h("button", "term", part);
    button.dataset.term = name;
    return button;
  };
  for (const node of paragraphs.flatMap((paragraph) => [...paragraph.childNodes])) {
    if (node instanceof Text) node.replaceWith(...node.data.split(ANY_TERM).map(mark));
  }
  return paragraphs;
}

/** @param {string | undefined} wanted */
function openGlossary(wanted) {
  const entries = TERMS.map(([name, meaning]) =>
    h("div", name === wanted ? "wanted" : "", h("dt", {}, name), h("dd", {}, ...phrase(meaning))),
  );
  entries.sort((a, b) => b.className.length - a.className.length);
  openDialog(
    "Glossary",
    h("section", { className: "glossary", tabIndex: 0, ariaLabel: "Terms" }, h("dl", {}, ...entries)),
  );
}

export function startGlossary() {
  byId("open-glossary").onclick = () => openGlossary(undefined);
  addEventListener("click", ({ target }) => {
    if (target instanceof HTMLElement && target.dataset.term) openGlossary(target.dataset.term);
  });
}
