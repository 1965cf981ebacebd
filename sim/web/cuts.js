// Marks truncations. A follower fetches again at once, so no frame need ever show its log shorter.
/** @import { ClusterEvent, Frame } from "./api" */
import { nameOf } from "./words.js";

const SHOWN_MS = 3000;

/** @param {Frame} frame @param {ClusterEvent[]} events The latest ones. @param {number} now Since 1970. @returns {Frame} */
export function withCuts(frame, events, now) {
  const cuts = events.filter(({ type, at_ms }) => type === "log_truncated" && now - at_ms < SHOWN_MS).reverse();
  if (!cuts.length) return frame;
  const partitions = frame.partitions.map((partition) => {
    const replicas = partition.replicas.map((replica) => {
      const cut = cuts.find((it) => it.partition === nameOf(partition) && it.node === `broker-${replica.broker}`);
      return typeof cut?.to === "number" ? { ...replica, cut_to: cut.to } : replica;
    });
    return { ...partition, replicas };
  });
  return { ...frame, partitions };
}
