// Which functions match a pattern, and how much of a graph they cover.
import { percent } from "./format.js";

/**
 * @import {Profile} from "./data.js"
 * @import {Graph, Weights} from "./graph.js"
 * @import {Tree} from "./tree.js"
 */

/**
 * For each name, 1 if it matches; `null` without a pattern. Case counts once there is a capital.
 * @param {Profile} profile
 * @param {string} pattern
 * @returns {{matches: Uint8Array | null, error: string | null}}
 */
export function search({ names, rootName }, pattern) {
  if (!pattern) return { matches: null, error: null };
  try {
    const regex = new RegExp(pattern, /\p{Lu}/u.test(pattern.replace(/\\./g, "")) ? "" : "i");
    const matches = Uint8Array.from(names, (name) => Number(regex.test(name)));
    matches[rootName] = 0;
    return { matches, error: null };
  } catch (error) {
    return { matches: null, error: `${error}`.split(": ").at(-1) ?? "" };
  }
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
