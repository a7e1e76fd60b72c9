// The shape of a call tree, in typed arrays. Node 0 is the root, and parents precede children.
import { pathHash } from "./hash.js";

export class Tree {
  #starts;
  #pathHashes;
  /** @type {Uint8Array | undefined} */
  #outermost;

  /**
   * @param {Int32Array} parents
   * @param {Uint32Array} functions For each node, the position of its name in alphabetical order.
   * @param {Uint32Array} nameHashes
   */
  constructor(parents, functions, nameHashes) {
    this.size = parents.length;
    this.parents = parents;
    this.functions = functions;
    this.nameHashes = nameHashes;
    const callees = new Uint32Array(this.size - 1);
    this.#pathHashes = new Uint32Array(this.size);
    const depths = new Uint32Array(this.size);
    /** The length of the longest stack, with the root. */
    this.levels = 1;
    for (let node = 1; node < this.size; node++) {
      callees[node - 1] = node;
      const depth = (depths[this.parent(node)] ?? 0) + 1;
      depths[node] = depth;
      this.levels = Math.max(this.levels, depth + 1);
      const above = this.#pathHashes[this.parent(node)] ?? 0;
      this.#pathHashes[node] = pathHash(above, nameHashes[this.functionAt(node)] ?? 0);
    }
    const byName = sortedBy(callees, functions, nameHashes.length).nodes;
    const byParent = sortedBy(byName, parents, this.size);
    /** Every node but the root, by parent and then in alphabetical order. */
    this.children = byParent.nodes;
    this.#starts = byParent.starts;
  }

  /** @param {number} node */
  parent(node) {
    return this.parents[node] ?? 0;
  }

  /** @param {number} node */
  functionAt(node) {
    return this.functions[node] ?? 0;
  }

  /**
   * Where a node's children start in `children`. They end where those of the next node start.
   * @param {number} node
   */
  firstChild(node) {
    return this.#starts[node] ?? 0;
  }

  /**
   * A short name for the path to a node, which also finds it in another profile.
   * @param {number} node
   */
  address(node) {
    return node === 0 ? null : (this.#pathHashes[node] ?? 0).toString(36);
  }

  /**
   * The node with this address, or else the root.
   * @param {string | null} address
   */
  find(address) {
    return Math.max(0, this.#pathHashes.indexOf(Number.parseInt(address ?? "0", 36)));
  }

  /** For each node, 1 unless one of its callers is the same function. */
  outermost() {
    if (this.#outermost) return this.#outermost;
    const outermost = new Uint8Array(this.size);
    const isOnStack = new Uint8Array(this.nameHashes.length);
    const next = this.#starts.slice();
    for (let node = 0; ; ) {
      const at = next[node] ?? 0;
      if (at < (this.#starts[node + 1] ?? 0)) {
        next[node] = at + 1;
        node = this.children[at] ?? 0;
        outermost[node] = isOnStack[this.functionAt(node)] ? 0 : 1;
        isOnStack[this.functionAt(node)] = 1;
      } else if (node === 0) {
        this.#outermost = outermost;
        return outermost;
      } else {
        if (outermost[node]) isOnStack[this.functionAt(node)] = 0;
        node = this.parent(node);
      }
    }
  }
}

/**
 * A counting sort, which keeps the order of equal keys.
 * @param {Uint32Array} unsorted
 * @param {Uint32Array | Int32Array} keys For each node, a number below `keyCount`.
 * @param {number} keyCount
 */
function sortedBy(unsorted, keys, keyCount) {
  const starts = new Uint32Array(keyCount + 1);
  for (let at = 0; at < unsorted.length; at++) {
    const key = keys[unsorted[at] ?? 0] ?? 0;
    starts[key] = (starts[key] ?? 0) + 1;
  }
  for (let key = 1; key <= keyCount; key++) {
    starts[key] = (starts[key] ?? 0) + (starts[key - 1] ?? 0);
  }
  const nodes = new Uint32Array(unsorted.length);
  for (let at = unsorted.length - 1; at >= 0; at--) {
    const node = unsorted[at] ?? 0;
    const key = keys[node] ?? 0;
    const place = (starts[key] ?? 0) - 1;
    starts[key] = place;
    nodes[place] = node;
  }
  return { nodes, starts };
}
