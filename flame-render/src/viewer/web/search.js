// Which functions match a pattern, and how much of a graph they cover.
import { percent } from "./format.js";
import { withoutSuffix } from "./names.js";
import { patternOf } from "./pattern.js";

/**
 * @import {Profile} from "./data.js"
 * @import {Graph, Weights} from "./graph.js"
 * @import {Tree} from "./tree.js"
 */

/**
 * For each name, 1 if it matches; `null` without a pattern.
 * @param {Profile} profile
 * @param {string} pattern
 * @returns {{matches: Uint8Array | null, error: string | null}}
 */
export function search({ names, rootName, startUpName, startUpNames }, pattern) {
  if (!pattern) return { matches: null, error: null };
  const { test, error } = patternOf(pattern);
  const matches = Uint8Array.from(names, (it) => Number(test(it) || test(withoutSuffix(it))));
  matches[rootName] = 0;
  matches[startUpName] = Number([...startUpNames].some((name) => matches[name]));
  return error && !matches.includes(1) ? { matches: null, error } : { matches, error: null };
}

/**
 * The nodes that match, the widest first.
 * @param {Graph} graph
 * @param {Uint8Array} matches
 */
export function matchingNodes({ tree, width }, matches) {
  const nodes = [];
  for (let node = 1; node < tree.size; node++) {
    if (matches[tree.functionAt(node)] && width.total(node) > 0) nodes.push(node);
  }
  return nodes.sort((a, b) => width.total(b) - width.total(a));
}

/**
 * For each node, the weight in its subtree of the stacks that hold a match, each counted once.
 * @param {Tree} tree
 * @param {Weights} weights
 * @param {Uint8Array} matches
 */
export function matchedWeights(tree, weights, matches) {
  const matched = new Float64Array(tree.size);
  for (let node = tree.size - 1; node >= 0; node--) {
    if (matches[tree.functionAt(node)]) matched[node] = weights.total(node);
    const parent = tree.parent(node);
    if (node > 0) matched[parent] = (matched[parent] ?? 0) + (matched[node] ?? 0);
  }
  return matched;
}

/**
 * @param {Graph} graph
 * @param {Uint8Array} matches
 */
export function matchedShare({ tree, width, sides }, matches) {
  const shares = (sides ? [sides.before, sides.after] : [width]).map((weights) =>
    percent(matchedWeights(tree, weights, matches)[0] ?? 0, weights.total(0)),
  );
  return `${shares.join(" → ")} matched`;
}
