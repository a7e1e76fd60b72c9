// Cutting names to the width of their frames.

export const FONT = "12px system-ui, sans-serif";
const ELLIPSIS = "…";
const PUNCTUATION = /::|->|[/<>([{ ]/g;

/** @type {Map<string, number>} */
const advances = new Map();

/**
 * As much of a name as fits. Its leading packages go first, as its end says the most.
 * @param {CanvasRenderingContext2D} context Set to `FONT`.
 * @param {string} name
 * @param {number} width
 */
export function fit(context, name, width) {
  if (fitting(context, name, width) === name.length) return name;
  const room = width - advance(context, ELLIPSIS);
  let rest = name;
  for (const end of packageEnds(name)) {
    rest = name.slice(end);
    if (fitting(context, rest, room) < rest.length) continue;
    // What `<Type as Trait>::` leaves can be little, and then its start fills the room.
    const spare = name.startsWith("<") ? room - context.measureText(rest).width : 0;
    return name.slice(0, fitting(context, name, spare)) + ELLIPSIS + rest;
  }
  const length = fitting(context, rest, room);
  return length < 2 ? "" : rest.slice(0, length) + ELLIPSIS;
}

/**
 * The positions after each `::` or `/` that is outside `<>`, and before any other bracket.
 * @param {string} name
 */
export function packageEnds(name) {
  const ends = [];
  let nesting = 0;
  for (const { 0: mark, index } of name.matchAll(PUNCTUATION)) {
    if (mark === "<" || mark === ">") nesting += mark === "<" ? 1 : -1;
    else if (nesting > 0) continue;
    else if (mark === "::" || mark === "/") ends.push(index + mark.length);
    else break;
  }
  return ends;
}

/**
 * The length of the longest start of `text` that fits, in whole characters.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function fitting(context, text, width) {
  let [length, used] = [0, 0];
  for (const character of text) {
    used += advance(context, character);
    if (used > width) break;
    length += character.length;
  }
  return length;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} character
 */
function advance(context, character) {
  const width = advances.get(character) ?? context.measureText(character).width;
  advances.set(character, width);
  return width;
}
