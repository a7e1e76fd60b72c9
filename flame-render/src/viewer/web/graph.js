// A tree with weights: one metric of a profile, or two that are compared.

/**
 * @import {Metric, Profile} from "./data.js"
 * @import {Tree} from "./tree.js"
 *
 * @typedef {{from: number, to: number}} Stretch In milliseconds since the profile's start.
 *
 * @typedef {object} Graph
 * @property {Profile} profile
 * @property {Tree} tree
 * @property {boolean} [growsFromLeaves] If so, a node's own weight is not its function's.
 * @property {string} unit
 * @property {Weights} width In a comparison, each stack has the larger of its two weights.
 * @property {number} whole What shares are shares of.
 * @property {Weights | null} waiting The part of `width` that was spent off the CPU.
 * @property {{before: Weights, after: Weights} | null} sides
 * @property {Float64Array | null} verdicts For each node, the largest significant change among the
 *   calls that it merges, or 0. `null` where noise is not known.
 * @property {Float64Array | null} [moves] The same of the calls whose cost only moved.
 */

/** What `significant.calls` says of a node whose change is beyond noise. */
const CHANGED = 1;
export const MOVED = 2;

/** How much of a call's change must be left once other calls are merged with it. */
const MOSTLY = 0.75;

/** A smaller change, beside the weights themselves, is the rounding error of a sum. */
const NO_CHANGE = 1e-12;

export class Weights {
  #own;
  #total;

  /**
   * @param {Tree} tree
   * @param {Float64Array} own
   */
  constructor({ parents }, own) {
    const total = own.slice();
    for (let node = total.length - 1; node > 0; node--) {
      const parent = parents[node] ?? 0;
      total[parent] = (total[parent] ?? 0) + (total[node] ?? 0);
    }
    this.#own = own;
    this.#total = total;
  }

  /** @param {number} node */
  own(node) {
    return this.#own[node] ?? 0;
  }

  /**
   * With all that it calls.
   * @param {number} node
   */
  total(node) {
    return this.#total[node] ?? 0;
  }
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Stretch | null} stretch
 * @returns {Graph}
 */
export function graphOf(profile, metric, stretch) {
  const { tree, rows } = profile;
  const width = new Weights(tree, byNode(profile, metric, stretch, null));
  const waiting = rows.waiting && new Weights(tree, byNode(profile, metric, stretch, rows.waiting));
  const whole = width.total(0);
  return { profile, tree, unit: metric.unit, width, whole, waiting, sides: null, verdicts: null };
}

/**
 * @param {Profile} profile
 * @param {Metric} first
 * @param {Metric} second
 * @returns {Graph}
 */
export function comparisonOf(profile, first, second) {
  const { tree, significant } = profile;
  const before = new Weights(tree, byNode(profile, first, null, null));
  const after = new Weights(tree, byNode(profile, second, null, null));
  const larger = new Float64Array(tree.size);
  for (let node = 0; node < tree.size; node++) {
    larger[node] = Math.max(before.own(node), after.own(node));
  }
  const changes = (/** @type {number} */ mark) =>
    significant &&
    larger.map((_, node) =>
      significant.calls[node] === mark ? after.total(node) - before.total(node) : 0,
    );
  const [verdicts, moves] = [changes(CHANGED), changes(MOVED)];
  const width = new Weights(tree, larger);
  const [sides, whole] = [{ before, after }, width.total(0)];
  return { profile, tree, unit: first.unit, width, whole, waiting: null, sides, verdicts, moves };
}

/**
 * How much a node changed together with its callees, or 0 where that is noise.
 * @param {Graph} graph
 * @param {number} node
 */
export function realChange({ sides, verdicts }, node) {
  if (!sides) return 0;
  const delta = difference(sides.before.total(node), sides.after.total(node));
  return !verdicts || bearsOut(delta, verdicts[node] ?? 0) ? delta : 0;
}

/**
 * Whether a node's cost only came from or went to other functions.
 * @param {Graph} graph
 * @param {number} node
 */
export function hasMoved(graph, node) {
  const { sides, moves } = graph;
  if (!sides || realChange(graph, node) !== 0) return false;
  return bearsOut(sides.after.total(node) - sides.before.total(node), moves?.[node] ?? 0);
}

/**
 * Whether the change of merged calls keeps the significant change of one of them.
 * @param {number} delta
 * @param {number} verdict
 */
export function bearsOut(delta, verdict) {
  return verdict !== 0 && delta / verdict >= MOSTLY;
}

/**
 * @param {Float64Array} verdicts
 * @param {number} at
 * @param {number} verdict
 */
export function keepLarger(verdicts, at, verdict) {
  if (Math.abs(verdict) > Math.abs(verdicts[at] ?? 0)) verdicts[at] = verdict;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function difference(before, after) {
  return Math.abs(after - before) > NO_CHANGE * (before + after) ? after - before : 0;
}

/**
 * @param {Graph} graph
 * @param {number} node
 */
export function nameAt({ profile, tree }, node) {
  return profile.names[tree.functionAt(node)] ?? "";
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Stretch | null} stretch
 * @param {Uint32Array | null} isWanted For each row.
 */
function byNode({ tree, rows: { nodes, milliseconds } }, { values }, stretch, isWanted) {
  const own = new Float64Array(tree.size);
  for (let row = 0; row < nodes.length; row++) {
    const at = milliseconds?.[row] ?? Number.NaN;
    if (stretch && !(at >= stretch.from && at < stretch.to)) continue;
    if (isWanted && !isWanted[row]) continue;
    const node = nodes[row] ?? 0;
    own[node] = (own[node] ?? 0) + (values[row] ?? 0);
  }
  return own;
}
