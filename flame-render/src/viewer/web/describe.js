// What the page says about a graph and about one frame.
import { make } from "./dom.js";
import { duration, percent, quantity, signed } from "./format.js";
import { difference, graphOf, hasMoved, nameAt, realChange } from "./graph.js";
import { badgeOf, withoutSuffix } from "./names.js";
import { KINDS } from "./palette.js";

/**
 * @import {Graph, Stretch} from "./graph.js"
 * @import {Cell} from "./layout.js"
 */

/**
 * The totals.
 * @param {Graph} graph
 * @param {Stretch | null} stretch
 */
export function summary({ profile, unit, whole, sides, waiting }, stretch) {
  if (sides) {
    const [before, after] = [sides.before.total(0), sides.after.total(0)];
    if (unit === "share") return "Shares of each profile's total";
    return `${quantity(before, unit)} → ${quantity(after, unit)}, ${signed(after - before, unit)}`;
  }
  const nanoseconds = stretch ? (stretch.to - stretch.from) * 1e6 : (profile.seconds ?? 0) * 1e9;
  const time = profile.metrics.find((it) => it.name === "time" && it.unit === "ns");
  let text = `${unit ? "" : "Weight: "}${quantity(whole, unit)}`;
  if (nanoseconds > 0) text += ` in ${duration(nanoseconds)}`;
  if (waiting) return `${text}, ${percent(waiting.total(0), whole)} waiting`;
  if (!time || nanoseconds === 0) return text;
  return `${text}, ${quantity(graphOf(profile, time, stretch).whole / nanoseconds, "cores")}`;
}

/**
 * A frame's name and numbers.
 * @param {Graph} graph
 * @param {Cell} cell
 */
export function details(graph, { node, thin }) {
  if (thin) return [make("b", "", `${thin.length} frames too thin to draw`)];
  const name = graph.tree.functionAt(node);
  const words = [KINDS[graph.profile.kinds[name] ?? 0], badgeOf(graph.profile, name)];
  const kind = [...new Set(words.filter(Boolean))].join(", ");
  const facts = factsOf(graph, node).flatMap(([label, value]) => [
    make("dt", "", `${label} `),
    make("dd", "", `${value} `),
  ]);
  return [
    make("b", "", withoutSuffix(nameAt(graph, node))),
    make("small", "", ` ${kind} `),
    make("dl", "", ...facts),
  ];
}

/**
 * @param {Graph} graph
 * @param {number} node
 * @returns {string[][]}
 */
function factsOf(graph, node) {
  const { unit, width, whole, waiting, sides } = graph;
  if (sides) {
    const [before, after] = [sides.before.total(node), sides.after.total(node)];
    const change = `${signed(difference(before, after), unit)}${verdict(graph, node, before, after)}`;
    return [
      ["Before", quantity(before, unit)],
      ["After", quantity(after, unit)],
      ["Change", change],
    ];
  }
  const share = (/** @type {number} */ part, of = whole) =>
    `${quantity(part, unit)}, ${percent(part, of)}`;
  const waited = waiting?.total(node) ?? 0;
  return [
    ["Total", share(width.total(node))],
    ...(graph.growsFromLeaves ? [] : [["Self", share(width.own(node))]]),
    ...(waited > 0 ? [["Waiting", `${share(waited, width.total(node))} of it`]] : []),
  ];
}

/**
 * @param {Graph} graph
 * @param {number} node
 * @param {number} before
 * @param {number} after
 */
function verdict(graph, node, before, after) {
  if (hasMoved(graph, node)) return ", moved";
  if (realChange(graph, node) === 0) return graph.verdicts ? ", within noise" : "";
  if (before === 0) return ", new";
  if (after === 0) return ", vanished";
  return `, ×${(after / before).toPrecision(3)}`;
}
