// Where the segments of one partition's replicas go. Positions are shares of a strip's width.
/** @import { Partition, Replica } from "./api" */

/** @typedef {{base: number, end: number | null, bytes: number, left: number, width: number}} Block */

/** What a row holds before its scale first changes. */
const LEAST_CAPACITY = 600;

/**
 * Gives each base offset one place for all replicas: the first at which no replica's earlier segment is in the way.
 * @param {Replica[]} replicas @param {(bytes: number) => number} widthOf @returns {Block[][]}
 */
function align(replicas, widthOf) {
  const strips = replicas.map(({ segments, log_end }) =>
    segments.map(({ base_offset, bytes }, index) => {
      const end = segments[index + 1]?.base_offset ?? log_end;
      return { base: base_offset, end, bytes, left: 0, width: widthOf(bytes) };
    }),
  );
  const bases = [...new Set(strips.flat().map((block) => block.base))].sort((a, b) => a - b);
  const cursors = strips.map((blocks) => ({ blocks, next: 0 }));
  let left = 0;
  for (const base of bases) {
    for (const { blocks, next } of cursors) {
      const before = blocks[next - 1];
      if (before?.end != null) left = Math.max(left, within(before, base));
    }
    for (const cursor of cursors) {
      const block = cursor.blocks[cursor.next];
      if (block?.base !== base) continue;
      block.left = left;
      cursor.next += 1;
    }
  }
  return strips;
}

/** @param {Block} block @param {number} offset */
function within({ base, end, left, width }, offset) {
  if (offset <= base) return left;
  return end === null || offset >= end ? left + width : left + (width * (offset - base)) / (end - base);
}

/** @param {Block[]} blocks */
export function rightOf(blocks) {
  return Math.max(0, ...blocks.map((block) => block.left + block.width));
}

/** How many bytes wide the partition is. @param {Partition} partition */
export function extentOf(partition) {
  return rightOf(align(partition.replicas, (bytes) => bytes).flat());
}

/**
 * The bytes that a strip's width stands for. It stays while it can, so that growth and loss show as such.
 * @param {number} extent @param {number | undefined} peak The greatest extent in the whole story. @param {number} before
 */
export function capacityFor(extent, peak, before) {
  if (peak && extent <= peak && (extent === 0 || extent * 12 >= peak)) return peak * 1.04;
  const fits = before > 0 && extent <= before && extent * 2.5 >= before;
  return fits ? before : Math.max(LEAST_CAPACITY, extent * 1.6);
}

/** A strip for each replica. Even an empty segment is wide enough to click. @param {Partition} partition @param {number} capacity */
export function layOut(partition, capacity) {
  const most = Math.max(1, ...partition.replicas.map((replica) => replica.segments.length));
  const least = Math.min(0.04, 0.4 / most);
  const strips = align(partition.replicas, (bytes) => Math.max(least, bytes / capacity));
  const excess = Math.max(1, rightOf(strips.flat()));
  for (const block of strips.flat()) {
    block.left /= excess;
    block.width /= excess;
  }
  return strips;
}

/** Within a segment this is an estimate, which takes its records to be of one size. @param {Block[]} blocks @param {number} offset */
export function placeOf(blocks, offset) {
  const block = blocks.findLast((it) => it.base <= offset) ?? blocks[0];
  return block ? within(block, offset) : 0;
}

/** The parts of the leader's segments that lie beyond a follower's. @param {Block[]} own @param {Block[]} leaders @returns {Block[]} */
export function lacking(own, leaders) {
  const reached = rightOf(own);
  return leaders
    .map((block) => {
      const left = Math.max(block.left, reached);
      return { ...block, left, width: block.left + block.width - left };
    })
    .filter((block) => block.width > 0.002);
}
