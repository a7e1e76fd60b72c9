// The controls of a picture, and what the pointer and the keys do. script.rs joins the modules.
import { neighbour, nextMatch, visibleMatches } from "./script/cursor.js";
import { htmlElement, required, set, svg, svgElement } from "./script/dom.js";
import { frameAt, frameOfAddress, isSandwich, root } from "./script/frames.js";
import { advance, fit } from "./script/labels.js";
import { highlight } from "./script/search.js";
import { margin, pictureWidth, redraw, zoom, zoomedAround } from "./script/zoom.js";

/** @typedef {import("./script/frames.js").Frame} Frame */

const HINT = "Click to zoom, or use the arrow keys and Enter. Press / to search and Esc to reset.";
const CONTROLS_WIDTH = 480;
const CONTROLS_HEIGHT = 28;
const NARROWEST_FLUID = 600;

const height = Number(svg.getAttribute("height"));
const header = required(svg.querySelector(":scope > #header"));
const footer = required(svg.querySelector(":scope > #footer"));
const headerHeight = Number(header.firstElementChild?.getAttribute("height"));
const details = required(footer.querySelector("#details"));
const panel = svgElement("foreignObject");
const matched = htmlElement("span", { id: "matched", role: "status" });
const search = htmlElement("input", { id: "search", placeholder: "Search by name or regex" });
const resetButton = htmlElement("button", { id: "reset" });

/** @type {Frame | undefined} Where the arrow keys are. */
let cursor;

function runSearch() {
  matched.textContent = highlight(search.value);
}

/** Brings the widest match into sight, unless one is there already. */
function goToMatch() {
  if (visibleMatches().length === 0 && svg.querySelector(".match")) zoom(root);
  const matches = visibleMatches();
  if (!matches.some(isInSight)) reveal(matches[0]);
}

/** @param {Frame} frame */
function isInSight(frame) {
  const { top, bottom } = frame.box.getBoundingClientRect();
  return top >= headerHeight && bottom <= footer.getBoundingClientRect().top;
}

/** @param {Frame | undefined} frame */
function reveal(frame) {
  if (!frame || isInSight(frame)) return;
  window.scrollBy(0, frame.box.getBoundingClientRect().top - window.innerHeight / 2);
  pinBars();
}

function reset() {
  search.value = "";
  search.blur();
  runSearch();
  zoom(root);
  moveCursor(undefined);
}

/** @param {Frame | undefined} frame */
function describe(frame) {
  details.classList.toggle("hint", !frame);
  const start = svg.dataset.nameType ? `${svg.dataset.nameType} ` : "";
  const across = pictureWidth() - 2 * margin;
  const room = across - (start.length + (frame?.facts.length ?? 0)) * advance;
  details.textContent = frame ? start + fit(frame.name, room) + frame.facts : fit(HINT, across);
}

/** @param {Frame | undefined} frame */
function moveCursor(frame) {
  cursor?.group.classList.remove("cursor");
  cursor = frame;
  describe(frame);
  if (!frame) return;
  frame.group.classList.add("cursor");
  reveal(frame);
}

/**
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined} What the key does, if it is one of ours.
 */
function actionOf({ key, ctrlKey, metaKey, altKey, target }) {
  const from = cursor;
  if (key === "Escape") return reset;
  if (key === "F3" || ((ctrlKey || metaKey) && key === "f")) return () => search.focus();
  if (ctrlKey || metaKey || altKey) return undefined;
  if (target === search) {
    return key === "Enter" ? () => moveCursor(nextMatch(from)) : undefined;
  }
  if (key === "/") return () => search.focus();
  if (key === "Backspace") return () => zoom(zoomedAround(from ?? root).parent ?? root);
  if (key === "Enter" && from && target !== resetButton) return () => zoom(from);
  if (!key.startsWith("Arrow")) return undefined;
  return () => moveCursor(from ? (neighbour(from, key) ?? from) : zoomedAround(root));
}

/** Keeps the header and the footer in sight while a tall picture scrolls. */
function pinBars() {
  const { top, bottom, height: shown } = svg.getBoundingClientRect();
  const scale = shown ? height / shown : 1;
  set(header, { transform: `translate(0 ${Math.max(0, -top) * scale})` });
  set(footer, { transform: `translate(0 ${-Math.max(0, bottom - window.innerHeight) * scale})` });
}

function fitWindow() {
  if (svg.dataset.fluid === "true") {
    const before = pictureWidth();
    // Measuring would otherwise lay out every frame, only for all of them to move.
    svg.classList.add("measuring");
    set(svg, { width: "100%" });
    const width = Math.max(NARROWEST_FLUID, Math.floor(svg.getBoundingClientRect().width));
    set(svg, { width, viewBox: `0 0 ${width} ${height}` });
    svg.classList.remove("measuring");
    if (width !== before) redraw();
  }
  const width = Math.min(CONTROLS_WIDTH, pictureWidth() / 2);
  const x = pictureWidth() - margin - width;
  set(panel, { x, y: headerHeight - CONTROLS_HEIGHT - 2, width, height: CONTROLS_HEIGHT });
  pinBars();
}

const controls = htmlElement("div", { id: "controls" });
set(search, { "aria-label": "Search" });
resetButton.textContent = "Reset";
controls.append(matched, search, resetButton);
panel.append(controls);
header.append(panel);

svg.addEventListener("click", (event) => {
  const frame = frameAt(event);
  const followsLink = frame?.group.localName === "a" && !event.ctrlKey && !event.metaKey;
  if (!frame || followsLink) return;
  event.preventDefault();
  zoom(frame);
  moveCursor(undefined);
  describe(frame);
});
svg.addEventListener("mouseover", (event) => describe(frameAt(event) ?? cursor));
search.addEventListener("input", () => {
  runSearch();
  goToMatch();
});
resetButton.addEventListener("click", () => {
  reset();
  resetButton.blur();
});
window.addEventListener("resize", fitWindow);
window.addEventListener("scroll", pinBars);
window.addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});

svg.classList.add("live");
fitWindow();
describe(undefined);
// Reading starts at the root, which a tall picture would leave out of sight.
if (isSandwich) window.scrollTo(0, Number(root.box.getAttribute("y")) - window.innerHeight / 2);
else if (svg.dataset.inverted !== "true") window.scrollTo(0, height);
pinBars();

const opening = new URLSearchParams(svg.dataset.state);
for (const key of isSandwich ? ["callers", "callees"] : ["zoom"]) {
  const target = frameOfAddress(opening.get(key), key === "callers");
  if (target) zoom(target);
  reveal(target);
}
// In a sandwich, the viewer's search only narrows its table.
const searched = isSandwich ? null : opening.get("search");
search.value = new URLSearchParams(location.search).get("s") ?? searched ?? "";
if (search.value) runSearch();
if (search.value && !opening.has("zoom")) goToMatch();
