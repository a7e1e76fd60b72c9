// The controls that say which time the timeline shows, and which of it is chosen.
import { button, byId } from "viewer/dom.js";
import { state } from "viewer/state.js";
import { rangeText } from "./times.js";

/** @import {Span} from "./times.js" */

/** Each with its minutes. */
const PRESETS = Object.entries({
  "5m": 5,
  "15m": 15,
  "1h": 60,
  "6h": 360,
  "24h": 1440,
  "7d": 10080,
});
const HINTS = ["Drag a range for its graph", "Drag a second to compare", ""];

const fields = ["range", "a", "b"].map((key) => byId(key, HTMLInputElement));
const live = byId("live", HTMLInputElement);
const zoomIn = byId("zoom-in", HTMLButtonElement);
const clear = byId("clear", HTMLButtonElement);
const presets = PRESETS.map(([range]) => button("", () => state.push({ range, at: null }), range));

/** @type {Span[]} */
let shown = [];

/** None, one, or before and after. As on the command line, B alone has the time before it as A. */
export function chosenRanges() {
  const [a, b] = [state.get("a"), state.get("b")];
  return b ? [a ?? "", b] : a ? [a] : [];
}

/**
 * The choices that show these ranges. A side that was shown alone was one of other ranges.
 * @param {Span[]} spans
 */
export function choice(spans) {
  const [a = null, b = null] = spans.map(rangeText);
  return { a, b, side: null };
}

/** @param {Span[]} spans */
export function choose(spans) {
  state.push(choice(spans));
}

/**
 * The shortest preset that reaches back to a moment.
 * @param {number} moment
 */
export function presetSince(moment) {
  return PRESETS.find(([, minutes]) => Date.now() - minutes * 60_000 <= moment)?.[0] ?? "30d";
}

export function isLive() {
  return state.get("live") !== "false";
}

/** @param {() => string | null} pinned Gives the range on the screen, which the URL then holds as `at`. */
export function onFreeze(pinned) {
  live.addEventListener("change", () => {
    state.replace(live.checked ? { live: null, at: null } : { live: "false", at: pinned() });
  });
}

/** @param {Span[]} spans Where the chosen ranges lie, as far as that is known. */
export function showRanges(spans) {
  shown = spans;
  const range = state.get("at") ?? state.get("range");
  for (const field of fields) {
    const value = (field.id === "range" ? range : state.get(field.id)) ?? "";
    // What is being typed stays, until what it stands for changes.
    if (field !== document.activeElement || field.defaultValue !== value) field.value = value;
    field.defaultValue = value;
  }
  for (const it of presets) it.ariaPressed = `${it.textContent === range}`;
  live.checked = isLive();
  zoomIn.disabled = spans.length === 0;
  clear.disabled = chosenRanges().length === 0;
  byId("hint", HTMLElement).textContent = HINTS[chosenRanges().length] ?? "";
}

byId("presets", HTMLElement).append(...presets);
for (const field of fields) {
  const outdated = field.id === "range" ? "at" : "side";
  field.addEventListener("change", () =>
    state.push({ [field.id]: field.value.trim(), [outdated]: null }),
  );
}
clear.addEventListener("click", () => choose([]));
zoomIn.addEventListener("click", () => {
  const start = Math.min(...shown.map((it) => it.start));
  const end = Math.max(...shown.map((it) => it.end));
  state.push({ range: rangeText({ start, end }), at: null, ...choice([]) });
});
