// Graphs that merge the same stacks in another order: from their leaves, or around a function.
import { MARKER, START_UP } from "./data.js";
import { bearsOut, keepLarger, Weights } from "./graph.js";
import { mix } from "./hash.js";
import { Tree } from "./tree.js";

/** @import {Graph} from "./graph.js" */

const NOWHERE = -1;
/** Stacks that are read from their leaves can make the square of their frames. */
const MOST_NODES = 2 ** 24;
const NOT_ROOTS = ["[truncated]", "[shortened]", "[waiting]", START_UP];

export class TooManyFrames extends Error {}

/**
 * Every stack, leaf first, under its process or thread.
 * @param {Graph} graph
 */
export function reversed(graph) {
  const { tree, width, sides } = graph;
  const builder = new Builder(graph, graph.profile.rootName);
  const ends = new Int32Array(tree.size).fill(NOWHERE);
  const { keptRoots, kinds, names } = graph.profile;
  // For each node, its innermost root; and for each root, its depth and its copy.
  const roots = new Int32Array(tree.size);
  const kept = new Map([[0, { depth: 0, copy: 0 }]]);
  for (let node = 1; node < tree.size; node++) {
    const [parent, name] = [tree.parent(node), tree.functionAt(node)];
    const above = roots[parent] === parent ? kept.get(parent) : undefined;
    const isMarker = kinds[name] === MARKER && !NOT_ROOTS.includes(names[name] ?? "");
    const isRoot = above && (keptRoots === null ? isMarker : above.depth < keptRoots);
    if (isRoot) kept.set(node, { depth: above.depth + 1, copy: builder.child(above.copy, name) });
    const root = isRoot ? node : (roots[parent] ?? 0);
    roots[node] = root;
    if (width.own(node) > 0) ends[node] = builder.upwardsFrom(node, root, kept.get(root)?.copy);
  }
  // A call's verdict speaks for its self weight only where that is most of its change.
  const isWitness = (/** @type {number} */ node, /** @type {number} */ verdict) =>
    sides !== null && bearsOut(sides.after.own(node) - sides.before.own(node), verdict);
  return builder.finish(ends, isWitness, true);
}

/**
 * What calls a function, and what it calls. Recursion counts from the outermost call.
 * @param {Graph} graph
 * @param {number} name
 */
export function sandwich(graph, name) {
  const { tree, width } = graph;
  const [callers, callees] = [new Builder(graph, name), new Builder(graph, name)];
  const callerEnds = new Int32Array(tree.size).fill(NOWHERE);
  const calleeEnds = callerEnds.slice();
  for (let node = 1; node < tree.size; node++) {
    if (width.total(node) === 0) continue;
    const parent = tree.parent(node);
    const above = calleeEnds[parent] ?? NOWHERE;
    if (above !== NOWHERE) {
      calleeEnds[node] = callees.child(above, tree.functionAt(node));
      callerEnds[node] = callerEnds[parent] ?? NOWHERE;
    } else if (tree.functionAt(node) === name) {
      calleeEnds[node] = 0;
      callerEnds[node] = callers.upwardsFrom(parent);
    }
  }
  return {
    callers: callers.finish(callerEnds, (node) => calleeEnds[node] === 0, true),
    callees: callees.finish(calleeEnds, () => true, false),
  };
}

/** Grows a tree. Its hash table is typed, as a `Map` is slow with millions of entries. */
export class Builder {
  #source;
  #size = 1;
  #parents;
  #functions;
  /** Most nodes have one child at most, so only further ones are in `#slots`. */
  #firstChildren;
  /** Nodes by the hash of their parent and function; 0 is free. */
  #slots;

  /**
   * @param {Graph} source
   * @param {number} rootName
   * @param {number} expected About how many nodes there will be.
   */
  constructor(source, rootName, expected = 1000) {
    const room = 2 ** (32 - Math.clz32(expected));
    this.#source = source;
    this.#parents = new Int32Array(room);
    this.#functions = new Uint32Array(room);
    this.#firstChildren = new Int32Array(room);
    this.#slots = new Int32Array(2 * room);
    this.#functions[0] = rootName;
  }

  /**
   * @param {number} parent
   * @param {number} name
   */
  child(parent, name) {
    if (this.#size === this.#parents.length) this.#grow();
    const first = this.#firstChildren[parent];
    if (!first) {
      this.#firstChildren[parent] = this.#size;
    } else if (this.#functions[first] === name) {
      return first;
    } else {
      const slot = this.#slotOf(parent, name);
      const known = this.#slots[slot];
      if (known) return known;
      this.#slots[slot] = this.#size;
    }
    this.#parents[this.#size] = parent;
    this.#functions[this.#size] = name;
    return this.#size++;
  }

  /**
   * Adds a node of the source and then its callers below `root`, and returns where they end.
   * @param {number} start
   */
  upwardsFrom(start, root = 0, under = 0) {
    const { tree } = this.#source;
    let end = under;
    for (let node = start; node !== root; node = tree.parent(node)) {
      end = this.child(end, tree.functionAt(node));
    }
    return end;
  }

  /**
   * @param {Int32Array} ends For each node of the source, the node that gets its self weight.
   * @param {(node: number, change: number) => boolean} isWitness Whether its verdict goes along.
   * @param {boolean} growsFromLeaves If so, a verdict also holds for the nodes above its end.
   * @param {Uint8Array | null} isKept For each node of the source, whether its weight goes along.
   * @returns {Graph}
   */
  finish(ends, isWitness, growsFromLeaves, isKept = null) {
    const source = this.#source;
    const tree = new Tree(
      this.#parents.slice(0, this.#size),
      this.#functions.slice(0, this.#size),
      source.tree.nameHashes,
    );
    const move = (/** @type {Weights} */ weights) => {
      const own = new Float64Array(tree.size);
      for (let node = 0; node < ends.length; node++) {
        const end = ends[node] ?? NOWHERE;
        if (end === NOWHERE || isKept?.[node] === 0) continue;
        own[end] = (own[end] ?? 0) + weights.own(node);
      }
      return new Weights(tree, own);
    };
    const merge = (/** @type {Float64Array} */ changes) => {
      const merged = new Float64Array(tree.size);
      changes.forEach((change, node) => {
        const end = ends[node] ?? NOWHERE;
        if (end !== NOWHERE && isWitness(node, change)) keepLarger(merged, end, change);
      });
      for (let node = tree.size - 1; growsFromLeaves && node > 0; node--) {
        keepLarger(merged, tree.parent(node), merged[node] ?? 0);
      }
      return merged;
    };
    const { width, waiting, sides } = source;
    return {
      ...source,
      tree,
      growsFromLeaves,
      width: move(width),
      waiting: waiting && move(waiting),
      sides: sides && { before: move(sides.before), after: move(sides.after) },
      verdicts: source.verdicts && merge(source.verdicts),
      moves: source.moves ? merge(source.moves) : null,
    };
  }

  /**
   * @param {number} parent
   * @param {number} name
   */
  #slotOf(parent, name) {
    const mask = this.#slots.length - 1;
    let slot = mix(mix(0, parent), name) >>> Math.clz32(mask);
    for (let node = this.#slots[slot]; node; node = this.#slots[slot]) {
      if (this.#parents[node] === parent && this.#functions[node] === name) break;
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  #grow() {
    if (this.#size >= MOST_NODES) throw new TooManyFrames();
    const parents = new Int32Array(4 * this.#size);
    const functions = new Uint32Array(parents.length);
    const firstChildren = new Int32Array(parents.length);
    firstChildren.set(this.#firstChildren);
    parents.set(this.#parents);
    functions.set(this.#functions);
    [this.#parents, this.#functions, this.#firstChildren] = [parents, functions, firstChildren];
    this.#slots = new Int32Array(2 * parents.length);
    for (let node = 1; node < this.#size; node++) {
      if (firstChildren[parents[node] ?? 0] === node) continue;
      this.#slots[this.#slotOf(parents[node] ?? 0, functions[node] ?? 0)] = node;
    }
  }
}
