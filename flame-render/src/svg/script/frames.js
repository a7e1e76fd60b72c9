// The frames of the picture, as a tree.
import { hashOf, pathHash } from "../../viewer/web/hash.js";
import { required, svg } from "./dom.js";

/**
 * @typedef {object} Frame
 * @property {Element} group
 * @property {Element} box
 * @property {Element | null} label
 * @property {string} name
 * @property {string} facts What follows the name on hover.
 * @property {Frame | undefined} parent The next one towards the root.
 * @property {number} level Rows from the root. A sandwich's callers are below zero.
 * @property {number} start A fraction of the whole, as is `share`.
 * @property {number} share
 */

/** Each before those that are further from the root. */
export const frames = readFrames();
export const root = required(frames[0]);
export const isSandwich = frames.some((frame) => frame.level < 0);
const byGroup = new Map(frames.map((frame) => [frame.group, frame]));

/** @param {Event} event */
export function frameAt({ target }) {
  const group = target instanceof Element ? target.closest("[data-cell]") : null;
  return group ? byGroup.get(group) : undefined;
}

/**
 * The frame that the viewer has under this address.
 * @param {string | null} address
 * @param {boolean} isCaller Whether it is among a sandwich's callers.
 */
export function frameOfAddress(address, isCaller) {
  const hashes = new Map([[root, 0]]);
  return frames.find((frame) => {
    if (!address || !frame.parent || frame.level < 0 !== isCaller) return false;
    hashes.set(frame, pathHash(hashes.get(frame.parent) ?? 0, hashOf(frame.name)));
    return hashes.get(frame)?.toString(36) === address;
  });
}

function readFrames() {
  /** @type {Map<number, Frame>} */
  const latestAtLevel = new Map();
  return [...svg.querySelectorAll("[data-cell]")].map((group) => {
    const cell = required(group.getAttribute("data-cell"));
    const [level = 0, start = 0, share = 0] = cell.split(" ").map(Number);
    const title = group.firstElementChild?.textContent ?? "";
    const name = group.getAttribute("data-name") ?? title.slice(0, title.lastIndexOf(" ("));
    /** @type {Frame} */
    const frame = {
      group,
      box: required(group.children[1]),
      label: group.children[2] ?? null,
      name,
      facts: title.startsWith(name) ? title.slice(name.length) : `: ${title}`,
      parent: latestAtLevel.get(level - Math.sign(level)),
      level,
      start,
      share,
    };
    latestAtLevel.set(level, frame);
    return frame;
  });
}
