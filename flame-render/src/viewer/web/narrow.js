// A graph without some of its frames or stacks.
import { pathHash } from "./hash.js";
import { Builder } from "./rearrange.js";

/**
 * @import {Profile} from "./data.js"
 * @import {Graph} from "./graph.js"
 */

/**
 * @param {Graph} graph The profile's own.
 * @param {boolean} folds Whether one frame stands for the start-up frames.
 * @param {string | null} focus The function that a stack must hold.
 * @param {string} hidden The functions whose weight goes to their callers, a line each.
 * @returns {Graph}
 */
export function narrowed(graph, folds, focus, hidden) {
  const { profile, tree } = graph;
  const isStartUp = folds ? profile.isStartUp : null;
  if (!isStartUp && !focus && !hidden) return graph;
  const hiddenNames = new Set(hidden.split("\n"));
  const isHidden = Uint8Array.from(profile.names, (it) => Number(hiddenNames.has(it)));
  const focused = focus ? profile.names.indexOf(focus) : -1;
  const builder = new Builder(graph, profile.rootName, tree.size);
  const ends = new Int32Array(tree.size);
  const isKept = focus ? new Uint8Array(tree.size) : null;
  for (let node = 1; node < tree.size; node++) {
    const parent = tree.parent(node);
    const name = tree.functionAt(node);
    const above = ends[parent] ?? 0;
    if (isKept && (isKept[parent] || name === focused)) isKept[node] = 1;
    if (isStartUp?.[node]) {
      ends[node] = isStartUp[parent] ? above : builder.child(above, profile.startUpName);
    } else {
      ends[node] = isHidden[name] ? above : builder.child(above, name);
    }
  }
  const hasOwnFrame = (/** @type {number} */ node) =>
    node === 0 || ends[node] !== ends[tree.parent(node)];
  const result = builder.finish(ends, hasOwnFrame, false, isKept);
  return { ...result, whole: result.width.total(0) };
}

/**
 * The address that a node of the profile's own tree has in its graph.
 * @param {Profile} profile
 * @param {number} node
 * @param {boolean} folds
 */
export function addressOf({ tree, isStartUp, startUpName }, node, folds) {
  const names = [];
  for (let at = node; at !== 0; at = tree.parent(at)) {
    if (!folds || !isStartUp?.[at]) names.push(tree.functionAt(at));
    else if (!isStartUp[tree.parent(at)]) names.push(startUpName);
  }
  return names.reduceRight((hash, it) => pathHash(hash, tree.nameHashes[it] ?? 0), 0).toString(36);
}
