// Marking the frames that match a search.
import { patternOf } from "../../viewer/web/pattern.js";
import { svg } from "./dom.js";
import { frames, isSandwich, root } from "./frames.js";

/**
 * @param {string} query
 * @returns {string} The matched share, or why there is none.
 */
export function highlight(query) {
  const typed = query ? patternOf(query) : undefined;
  const pattern = typed?.error && !frames.some((it) => typed.test(it.name)) ? undefined : typed;
  // A match beyond another match is already part of the share.
  const covered = new Set();
  const shares = { callees: 0, callers: 0 };
  for (const frame of frames) {
    const matches = frame !== root && pattern?.test(frame.name) === true;
    frame.group.classList.toggle("match", matches);
    if (matches && !covered.has(frame.parent)) {
      shares[frame.level < 0 ? "callers" : "callees"] += frame.share;
    }
    if (matches || covered.has(frame.parent)) covered.add(frame);
  }
  svg.classList.toggle("searching", pattern !== undefined);
  if (!pattern) return query && "Not a valid regex";
  const [callees, callers] = Object.values(shares).map((share) => `${(100 * share).toFixed(2)}%`);
  return isSandwich ? `Callees ${callees}, callers ${callers}` : `Matched ${callees}`;
}
