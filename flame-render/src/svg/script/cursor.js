// Going from frame to frame with the keyboard.
import { svg } from "./dom.js";
import { frames } from "./frames.js";

/** @typedef {import("./frames.js").Frame} Frame */

/**
 * The frame next to `from` in the direction of an arrow key.
 * @param {Frame} from
 * @param {string} key
 */
export function neighbour(from, key) {
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const row = visible().filter((frame) => frame.level === from.level);
    return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  }
  const towardsCallees = svg.dataset.inverted === "true" ? "ArrowDown" : "ArrowUp";
  const level = from.level + (key === towardsCallees ? 1 : -1);
  if (from.parent?.level === level) return from.parent;
  return widestFirst((frame) => frame.parent === from && frame.level === level)[0];
}

/**
 * The match that follows `from`, from the widest to the narrowest and round again.
 * @param {Frame | undefined} from
 */
export function nextMatch(from) {
  const matches = visibleMatches();
  return matches[(from ? matches.indexOf(from) + 1 : 0) % matches.length];
}

/** Those within the zoom, the widest first. */
export function visibleMatches() {
  return widestFirst((frame) => frame.group.classList.contains("match"));
}

function visible() {
  return frames.filter((frame) => !frame.group.classList.contains("outside"));
}

/** @param {(frame: Frame) => boolean} isWanted */
function widestFirst(isWanted) {
  const wanted = visible().filter(isWanted);
  return wanted.sort((a, b) => b.share - a.share);
}
