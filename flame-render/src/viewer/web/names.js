// A function's name without its suffix, and the badge that takes the suffix's place.
import { KINDS } from "./palette.js";

/** @import {Profile} from "./data.js" */

/** @param {string} name */
export function withoutSuffix(name) {
  return name.replace(/_\[[kji]\]$/, "");
}

/**
 * Such as `kernel` or `inlined`, or nothing.
 * @param {Profile} profile
 * @param {number} name
 */
export function badgeOf({ names, kinds }, name) {
  const text = names[name] ?? "";
  if (text.endsWith("_[i]")) return "inlined";
  return text === withoutSuffix(text) ? "" : (KINDS[kinds[name] ?? 0] ?? "");
}
