// Fitting text into frames, as text.rs does.
import { svg } from "./dom.js";

export const advance = Number(svg.dataset.advance);
const FEWEST_COLUMNS = 3;
const WIDE =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f000}-\u{3ffff}]/u;
const ENDING = /^(isra|part|cold|constprop|lto|llvm|so|dll|js|py|rb)(?![a-zA-Z])/;
const segmenter = new Intl.Segmenter();

/**
 * As much of `text` as fits, with an ellipsis where it is cut.
 * @param {string} text
 * @param {number} pixels
 */
export function fit(text, pixels) {
  const columns = Math.floor(pixels / advance);
  if (columns < 1) return "";
  const isAscii = /^[ -~]*$/.test(text);
  const characters = isAscii ? text : Array.from(segmenter.segment(text), (it) => it.segment);
  let used = 0;
  let kept = "";
  for (const character of characters) {
    used += !isAscii && WIDE.test(character) ? 2 : 1;
    if (used > columns) return columns < FEWEST_COLUMNS ? "" : `${kept}…`;
    if (used < columns) kept += character;
  }
  return text;
}

/**
 * Like `fit`, but gives up a name's leading packages first, as its end says the most.
 * @param {string} shown
 * @param {number} pixels
 */
export function fitName(shown, pixels) {
  const name = shown.replace(/_\[[kjiw]\]$/, "");
  const whole = fit(name, pixels);
  if (whole === name || whole === "" || svg.dataset.cutRight === "true") return whole;
  let rest = name;
  for (const start of packageEnds(name)) {
    rest = name.slice(start);
    if (fit(`…${rest}`, pixels) === `…${rest}`) return `…${rest}`;
  }
  return fit(rest, pixels);
}

/** @param {string} name */
function* packageEnds(name) {
  let nesting = 0;
  for (let position = 0; position < name.length; position += 1) {
    const character = name.charAt(position);
    if (character === "<") nesting += 1;
    else if (character === ">") nesting = Math.max(0, nesting - 1);
    else if (nesting > 0 || /[:.0-9]/.test(character)) continue;
    else if ("([{ ".includes(character)) return;
    else if (["/", "::", "`"].some((end) => name.endsWith(end, position))) yield position;
    else if (name.endsWith(".", position) && !ENDING.test(name.slice(position))) yield position;
  }
}
