// What the colour and the outline of a frame say, and the legend that explains them.
import { make, swatch } from "./dom.js";
import { hasMoved, MOVED, realChange } from "./graph.js";
import { along, KINDS } from "./palette.js";
import { matchedWeights } from "./search.js";

/**
 * @import {Profile} from "./data.js"
 * @import {Graph} from "./graph.js"
 * @import {Cell} from "./layout.js"
 * @import {Palette} from "./palette.js"
 */

export class Looks {
  #graph;
  #matches;
  #matchedBelow;
  #largestChange = 0;
  #hatches;

  /**
   * @param {Graph} graph
   * @param {Palette} palette
   * @param {Uint8Array | null} matches
   */
  constructor(graph, palette, matches) {
    this.#graph = graph;
    this.palette = palette;
    this.#matches = matches;
    this.#matchedBelow = matches && matchedWeights(graph.tree, graph.width, matches);
    this.#hatches = waitsInPart(graph.profile);
    for (let node = 0; graph.sides && node < graph.tree.size; node++) {
      this.#largestChange = Math.max(this.#largestChange, Math.abs(realChange(graph, node)));
    }
  }

  /** @param {Cell} cell */
  fill(cell) {
    const { palette } = this;
    const { profile, tree, sides } = this.#graph;
    if (!sides && this.#matches && this.isMatch(cell)) return palette.match;
    if (!sides) return colorOf(profile, tree.functionAt(cell.node), palette);
    if (!cell.thin && hasMoved(this.#graph, cell.node)) return palette.moved;
    const change = cell.thin ? 0 : realChange(this.#graph, cell.node);
    if (change === 0) return palette.unchanged;
    const strength = Math.sqrt(Math.abs(change) / this.#largestChange);
    return along(change > 0 ? palette.grew : palette.fell, strength);
  }

  /** @param {Cell} cell */
  isFaded(cell) {
    return this.#matches ? !this.isMatch(cell) : cell.thin !== null;
  }

  /** @param {Cell} cell */
  turnover({ node, thin }) {
    const { sides } = this.#graph;
    if (!sides || thin || realChange(this.#graph, node) === 0) return null;
    if (sides.before.total(node) === 0) return "new";
    return sides.after.total(node) === 0 ? "vanished" : null;
  }

  /**
   * How much of a frame is hatched, from 0 to 1.
   * @param {Cell} cell
   */
  waitingShare({ node, thin }) {
    const { waiting, width } = this.#graph;
    return waiting && this.#hatches && !thin ? waiting.total(node) / width.total(node) : 0;
  }

  /** @param {Cell} cell */
  isMatch({ node, thin }) {
    if (thin) return thin.some((it) => this.#matchedBelow?.[it]);
    return this.#matches?.[this.#graph.tree.functionAt(node)] === 1;
  }
}

/**
 * The hue tells the kind of code, and the shade tells neighbours apart.
 * @param {Profile} profile
 * @param {number} name
 * @param {Palette} palette
 */
export function colorOf({ kinds, tree }, name, palette) {
  return along(palette.kinds[kinds[name] ?? 0] ?? [], (tree.nameHashes[name] ?? 0) / 2 ** 32);
}

/**
 * @param {Graph} graph
 * @param {Palette} palette
 */
export function legend({ profile, sides, verdicts }, palette) {
  /** @type {(label: string, color: string, className?: string) => HTMLElement} */
  const key = (label, color, className) => make("span", "", swatch(color, className), label);
  if (sides) {
    const [grew, fell] = [along(palette.grew, 0.8), along(palette.fell, 0.8)];
    return [
      key("grew", grew),
      key("new", grew, "new"),
      key("fell", fell),
      key("vanished", fell, "vanished"),
      ...(profile.significant?.calls.includes(MOVED) ? [key("moved", palette.moved)] : []),
      key(verdicts ? "within noise" : "unchanged", palette.unchanged),
    ];
  }
  const kinds = KINDS.flatMap((label, kind) =>
    label && profile.kinds.includes(kind) ? key(label, along(palette.kinds[kind] ?? [], 0.6)) : [],
  );
  return waitsInPart(profile) ? [...kinds, key("waiting", palette.faintInk, "hatched")] : kinds;
}

/**
 * Where everything waits, hatching would tell nothing apart.
 * @param {Profile} profile
 */
export function waitsInPart({ rows }) {
  return rows.waiting?.includes(0) ?? false;
}
