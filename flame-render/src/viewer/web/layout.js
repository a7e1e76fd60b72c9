// Where the frames of a graph go, for one zoom and one width.

/**
 * @import {Graph} from "./graph.js"
 *
 * @typedef {object} Cell
 * @property {number} node
 * @property {number} depth
 * @property {number} x
 * @property {number} width
 * @property {number[] | null} thin If it stands for neighbours that are too thin to draw, those.
 */

export const ROW_HEIGHT = 20;
const THINNEST = 0.6;

/**
 * The cells of each depth, from left to right. The work grows with the pixels, not the profile.
 * @param {Graph} graph
 * @param {number} zoom The node that fills the width.
 * @param {number} width
 * @param {boolean} heavyFirst
 */
export function layOut(graph, zoom, width, heavyFirst) {
  const { tree, width: weights } = graph;
  const path = [zoom];
  for (let node = zoom; node !== 0; node = tree.parent(node)) path.push(tree.parent(node));
  /** @type {Cell[][]} */
  const rows = path.reverse().map((node, depth) => [{ node, depth, x: 0, width, thin: null }]);
  const scale = width / weights.total(zoom);

  for (let above = rows.at(-1) ?? []; ; ) {
    /** @type {Cell[]} */
    const row = [];
    for (const parent of above) {
      if (parent.thin) continue;
      const [first, end] = [tree.firstChild(parent.node), tree.firstChild(parent.node + 1)];
      if (heavyFirst && end - first > 1) {
        const ordered = heaviestFirst(graph, tree.children.subarray(first, end), THINNEST / scale);
        place(graph, ordered, 0, ordered.length, parent, scale, row);
      } else {
        place(graph, tree.children, first, end, parent, scale, row);
      }
    }
    if (row.length === 0) return { rows, zoomDepth: path.length - 1 };
    rows.push(row);
    above = row;
  }
}

/**
 * @param {Graph} graph
 * @param {ArrayLike<number>} nodes Holds the children from `first` up to `end`.
 * @param {number} first
 * @param {number} end
 * @param {Cell} parent
 * @param {number} scale
 * @param {Cell[]} row
 */
function place({ width: weights }, nodes, first, end, parent, scale, row) {
  const depth = parent.depth + 1;
  let x = parent.x;
  /** @type {Cell | null} */
  let run = null;
  for (let at = first; at < end; at++) {
    const node = nodes[at] ?? 0;
    const width = weights.total(node) * scale;
    if (width >= THINNEST) {
      row.push({ node, depth, x, width, thin: null });
      run = null;
    } else if (width > 0) {
      run ??= { node, depth, x, width: 0, thin: [] };
      run.thin?.push(node);
      if (run.width < THINNEST && run.width + width >= THINNEST) row.push(run);
      run.width += width;
    }
    x += width;
  }
}

/**
 * @param {Graph} graph
 * @param {Uint32Array} children
 * @param {number} lightest The weight below which order cannot be seen.
 */
function heaviestFirst({ width }, children, lightest) {
  /** @type {[number[], number[]]} */
  const [heavy, light] = [[], []];
  for (const node of children) (width.total(node) >= lightest ? heavy : light).push(node);
  return heavy.sort((a, b) => width.total(b) - width.total(a)).concat(light);
}
