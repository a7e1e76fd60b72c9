// The viewer: turns a profile and the choices in the URL into the page, and controls into choices.
import { unpack } from "./data.js";
import { summary } from "./describe.js";
import { byId } from "./dom.js";
import { comparisonOf, graphOf } from "./graph.js";
import { HeatMap, parseStretch } from "./heatmap.js";
import { listenToKeys } from "./keys.js";
import { legend } from "./looks.js";
import { matchedShare, search } from "./search.js";
import { Stage, VIEWS } from "./stage.js";
import { remembered, state } from "./state.js";
import { currentPalette, toggleTheme } from "./theme.js";

/** @import {Metric, Packed, Profile} from "./data.js" */

const DIFFERENCE = "difference";
const NO_ZOOM = { zoom: null, callers: null, callees: null };

const stage = new Stage();
const heatMap = new HeatMap();
const metricMenu = byId("metric", HTMLSelectElement);
const reverseBox = byId("reverse", HTMLInputElement);
const searchBox = byId("search", HTMLInputElement);
const resetButton = byId("reset", HTMLButtonElement);
const text = (/** @type {string} */ id) => byId(id, HTMLElement);

/** @type {Profile | null} */
let profile = null;
/** Counts what was asked to be shown, so that a slow profile does not replace a later one. */
let turn = 0;

/** @param {Packed} packed */
export async function showProfile(packed) {
  const mine = ++turn;
  const unpacked = await unpack(packed);
  if (mine !== turn) return;
  profile = unpacked;
  document.title = profile.title;
  text("title").textContent = profile.title;
  const names = [
    ...(profile.compares ? [DIFFERENCE] : []),
    ...profile.metrics.map((it) => it.name),
  ];
  fillMetricMenu(JSON.stringify(names));
  render();
  if (document.activeElement === document.body) stage.focus();
}

/** @param {string} message To show in place of a profile. */
export function showMessage(message) {
  turn += 1;
  profile = null;
  heatMap.show(null);
  for (const id of ["title", "summary", "legend", "matched"]) text(id).replaceChildren();
  stage.say(message);
}

const fillMetricMenu = remembered((/** @type {string} */ namesInJson) => {
  /** @type {string[]} */
  const names = JSON.parse(namesInJson);
  metricMenu.replaceChildren(...names.map((name) => new Option(name, name)));
  metricMenu.hidden = names.length < 2;
});

const weigh = remembered(
  /** @param {Profile} profile @param {Metric | undefined} metric @param {string | null} time */
  (profile, metric, time) => {
    const stretch = metric && profile.rows.milliseconds ? parseStretch(time) : null;
    const [before, after] = profile.compares?.map((side) => profile.metrics[side]) ?? [];
    const graph = metric
      ? graphOf(profile, metric, stretch)
      : before && after && comparisonOf(profile, before, after);
    return graph && { graph, stretch, totals: summary(graph, stretch) };
  },
);
const find = remembered(search);
const shareOf = remembered(matchedShare);
const legendOf = remembered(legend);

function render() {
  const view = VIEWS.find((it) => it === state.get("view")) ?? defaultView();
  const reverse = (state.get("reverse") ?? `${profile?.reverse}`) === "true";
  showControls(view, reverse);
  if (!profile) return;

  const chosen = profile.metrics.find((it) => it.name === state.get(metricKey()));
  const metric = chosen ?? (profile.compares ? undefined : profile.metrics[profile.metric]);
  const weighed = weigh(profile, metric, state.get("time"));
  const { matches, error } = find(profile, searchBox.value);
  const palette = currentPalette();
  metricMenu.value = metric?.name ?? DIFFERENCE;
  searchBox.ariaInvalid = error && "true";
  heatMap.show(metric && profile.rows.milliseconds ? { profile, metric, palette } : null);
  if (!weighed) {
    stage.say("This profile measures nothing.");
    return;
  }

  const { graph, stretch, totals } = weighed;
  text("summary").textContent = (!stretch && profile.subtitle) || totals;
  text("matched").textContent = error ?? (matches && shareOf(graph, matches));
  text("legend").replaceChildren(...legendOf(graph, palette));
  if (graph.whole > 0) stage.show(graph, { view, reverse, palette, matches });
  else if (stretch) stage.say("No samples in this stretch. Drag over a wider one.");
  else if (profile.tree.size > 1) stage.say(`This profile has no ${metricMenu.value}.`);
  else stage.say("This profile has no samples.");
}

/**
 * @param {string} view
 * @param {boolean} reverse
 */
function showControls(view, reverse) {
  for (const it of VIEWS) text(`view-${it}`).ariaPressed = `${it === view}`;
  reverseBox.checked = reverse;
  reverseBox.disabled = view === "sandwich" || view === "table";
  resetButton.disabled = !Object.keys(NO_ZOOM).some(state.get);
  const pattern = state.get("search") ?? "";
  if (searchBox.value !== pattern) searchBox.value = pattern;
  text("status").replaceChildren();
}

function defaultView() {
  return profile?.view ?? "flame";
}

/** A side has a key of its own, as it is no metric of the profile that may be shown next. */
function metricKey() {
  return profile?.compares ? "side" : "metric";
}

for (const view of VIEWS) {
  text(`view-${view}`).addEventListener("click", () => {
    state.push({ view: view === defaultView() ? null : view });
    stage.focus();
  });
}
metricMenu.addEventListener("change", () => state.push({ [metricKey()]: metricMenu.value }));
reverseBox.addEventListener("change", () => {
  const { checked } = reverseBox;
  state.push({ reverse: checked === profile?.reverse ? null : `${checked}`, zoom: null });
});
searchBox.addEventListener("input", () => state.replace({ search: searchBox.value }));
resetButton.addEventListener("click", () => {
  state.push(NO_ZOOM);
  stage.focus();
});
text("theme").addEventListener("click", toggleTheme);
text("open-help").addEventListener("click", () => byId("help", HTMLDialogElement).showModal());
listenToKeys(stage);
state.watch(render);
