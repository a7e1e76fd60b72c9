// The moments above the timeline: shifts, restarts, new builds and OOM kills.
import { button, make } from "viewer/dom.js";
import { hideTooltip, showTooltip } from "viewer/tooltip.js";
import { choose } from "./ranges.js";
import { dateAndTime, spanOf } from "./times.js";

/**
 * @import {History, Mark} from "./api.js"
 * @import {Axis} from "./plot.js"
 */

/** How many slices on each side of a moment a click on it compares. */
const AROUND = 15;
/** In pixels. Marks share a label where theirs would overlap. */
const [WIDEST_LABEL, CHARACTER_WIDTH] = [280, 6.5];
const MOST_LISTED = 12;
/** Of those that share a label, the first of these gives it. */
const BY_WEIGHT = ["OOM kill", "new build", "restart"];

/**
 * @param {History} history
 * @param {Axis} axis
 */
export function markers(history, axis) {
  const events = history.events.map(({ at, verdicts }) => {
    const marker = comparing(history, Date.parse(at), "event", "▼", [
      make("b", "", dateAndTime(Date.parse(at))),
      ...verdicts.map((it) => make("p", "", it)),
    ]);
    marker.ariaLabel = verdicts.join("; ");
    marker.style.left = `${axis.xOf(Date.parse(at))}px`;
    return marker;
  });
  const xOf = (/** @type {Mark} */ mark) => axis.xOf(Date.parse(mark.at));
  const ticks = history.marks.map((mark) => {
    const tick = make("i", `tick ${toneOf(mark)}`);
    tick.style.left = `${xOf(mark)}px`;
    return tick;
  });
  const labels = groupsOf(history.marks, xOf, axis.xOf(axis.span.end)).map(
    ({ first, marks, left, width }) => {
      const lines = marks
        .slice(0, MOST_LISTED)
        .map((it) => make("p", "", `${dateAndTime(Date.parse(it.at))}  ${textOf(it)}`));
      const more = marks.length > 1 ? ` +${marks.length - 1}` : "";
      const label = comparing(
        history,
        Date.parse(first.at),
        `mark ${toneOf(first)}`,
        textOf(first) + more,
        lines,
      );
      Object.assign(label.style, { left: `${left}px`, maxWidth: `${width}px` });
      // At the right edge it ends at its line.
      if (left < xOf(first))
        Object.assign(label.style, { left: `${xOf(first)}px`, translate: "-100%" });
      return label;
    },
  );
  return [...ticks, ...labels, ...events];
}

/**
 * The marks that get a label, the gravest and latest first, each with those that it leaves no room for.
 * @param {Mark[]} marks
 * @param {(mark: Mark) => number} xOf
 * @param {number} end
 */
function groupsOf(marks, xOf, end) {
  /** @type {{first: Mark, marks: Mark[], left: number, width: number}[]} */
  const groups = [];
  const rank = (/** @type {Mark} */ it) => BY_WEIGHT.indexOf(it.what);
  for (const mark of marks.toSorted((a, b) => rank(a) - rank(b) || xOf(b) - xOf(a))) {
    const width = Math.min(WIDEST_LABEL, end / 2, CHARACTER_WIDTH * (textOf(mark).length + 3));
    const left = xOf(mark) + width > end ? xOf(mark) - width : xOf(mark);
    const near = groups.find((it) => it.left < left + width && left < it.left + it.width);
    if (near) near.marks.push(mark);
    else groups.push({ first: mark, marks: [mark], left, width });
  }
  return groups;
}

/** @param {Mark} mark */
function textOf({ what, service }) {
  return `${what}: ${service}`;
}

/** @param {Mark} mark */
function toneOf({ what }) {
  return what === "OOM kill" ? "kill" : "";
}

/**
 * A button that compares the times around a moment.
 * @param {History} history
 * @param {number} at
 * @param {string} className
 * @param {string} label
 * @param {Node[]} tip
 */
function comparing({ slices, events }, at, className, label, tip) {
  const compare = () => {
    const spans = slices.map(spanOf);
    const [before, after] = [
      spans.filter((it) => it.start < at),
      spans.filter((it) => it.end > at),
    ];
    // A shift this near is the one that the mark caused.
    const near = className === "event" ? 0 : 2 * ((after[0]?.end ?? at) - (after[0]?.start ?? at));
    const moments = events.map((it) => Date.parse(it.at));
    const start = Math.max(
      before.slice(-AROUND)[0]?.start ?? at,
      ...moments.filter((it) => it < at - near),
    );
    const end = Math.min(
      after.slice(0, AROUND).at(-1)?.end ?? at,
      ...moments.filter((it) => it > at + near),
    );
    hideTooltip();
    choose([
      { start, end: at },
      { start: at, end },
    ]);
  };
  const element = button(className, compare, label);
  element.dataset.key = `${className} ${at}`;
  element.addEventListener("pointerleave", hideTooltip);
  element.addEventListener("pointermove", (pointer) => {
    showTooltip(pointer, [...tip, make("small", "", "Click to compare before and after")]);
  });
  return element;
}
