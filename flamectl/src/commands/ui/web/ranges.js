// The controls that say which time the timeline shows, and which of it is chosen.
import { byId, make } from "viewer/dom.js";
import { state } from "viewer/state.js";
import { rangeText } from "./times.js";

/** @import {Span} from "./times.js" */

const PRESETS = ["5m", "15m", "1h", "6h", "24h", "7d"];
const HINTS = ["Drag a range for its graph", "Drag a second to compare", ""];

const fields = ["range", "a", "b"].map((key) => byId(key, HTMLInputElement));
const live = byId("live", HTMLInputElement);
const zoomIn = byId("zoom-in", HTMLButtonElement);
const clear = byId("clear", HTMLButtonElement);
const presets = PRESETS.map((range) => {
  const button = make("button", "", range);
  button.addEventListener("click", () => state.push({ range }));
  return button;
});

/** @type {Span[]} */
let shown = [];

/** None, one, or before and after, as on the command line. */
export function chosenRanges() {
  return [...state.all("a"), ...state.all("b")];
}

/** @param {Span[]} spans */
export function choose(spans) {
  const [a = null, b = null] = spans.map(rangeText);
  state.push({ a, b });
}

export function isLive() {
  return state.get("live") !== "false";
}

/** @param {Span[]} spans Where the chosen ranges lie, as far as that is known. */
export function showRanges(spans) {
  shown = spans;
  for (const field of fields) {
    if (field !== document.activeElement) field.value = state.get(field.id) ?? "";
  }
  for (const it of presets) it.ariaPressed = `${it.textContent === state.get("range")}`;
  live.checked = isLive();
  zoomIn.disabled = spans.length === 0;
  clear.disabled = chosenRanges().length === 0;
  byId("hint", HTMLElement).textContent = HINTS[chosenRanges().length] ?? "";
}

byId("presets", HTMLElement).append(...presets);
for (const field of fields) {
  field.addEventListener("change", () => state.push({ [field.id]: field.value.trim() }));
}
live.addEventListener("change", () => state.replace({ live: live.checked ? null : "false" }));
clear.addEventListener("click", () => choose([]));
zoomIn.addEventListener("click", () => {
  const start = Math.min(...shown.map((it) => it.start));
  const end = Math.max(...shown.map((it) => it.end));
  state.push({ range: rangeText({ start, end }), a: null, b: null });
});
