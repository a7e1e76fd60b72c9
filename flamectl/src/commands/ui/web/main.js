// Starts the page of `flamectl ui`, and fetches again what a change in the URL or in time outdates.
import { showMessage, showProfile } from "viewer/app.js";
import { byId } from "viewer/dom.js";
import { state } from "viewer/state.js";
import { ask, queryOf } from "./api.js";
import { showExport } from "./export.js";
import { showFilters } from "./filters.js";
import { chosenRanges, isLive, showRanges } from "./ranges.js";
import { Timeline } from "./timeline.js";
import { parseRange, spanOf } from "./times.js";

/** @import {Span} from "./times.js" */

const SHORTEST_PAUSE_MS = 4000;
/** Live updates rest this many times as long as they took, to bound the load on the daemon. */
const PAUSE_FACTOR = 4;

const timeline = new Timeline();
const stage = byId("stage", HTMLElement);
/** The latest questions. An answer to an earlier one is dropped. */
const asked = { timeline: "", graph: /** @type {string | null} */ (null) };
/** @type {Span[]} */
let resolved = [];
let isOpen = true;
let graphFailed = false;

/** @param {string} query */
async function loadTimeline(query) {
  asked.timeline = query;
  const answer = await ask("timeline", query);
  if (asked.timeline !== query) return;
  isOpen = typeof answer === "string" || answer.isOpen;
  timeline.show(answer);
}

/** @param {string} query */
async function loadGraph(query) {
  asked.graph = query;
  const answer = await ask("graph", query);
  if (asked.graph !== query) return;
  const graph = typeof answer === "string" ? null : answer;
  graphFailed = !graph;
  resolved = graph?.resolved.map(spanOf) ?? [];
  if (graph) await showProfile(graph.data);
  else showMessage(`${answer}`);
  if (asked.graph !== query) return;
  showExport(graph, query);
  showChosen();
  stage.ariaBusy = "false";
}

function showChosen() {
  const spans = chosenRanges().flatMap((text, at) => parseRange(text) ?? resolved[at] ?? []);
  showRanges(spans);
  timeline.mark(spans);
}

/** @param {{source: string, isFile: boolean}} start */
function update({ source, isFile }) {
  const filters = state.all("filter");
  const whole = isFile ? [] : [state.get("range") ?? source];
  const chosen = chosenRanges();
  const metric = state.all("metric").map((name) => `metric=${name}`);
  const others = filters.filter((it) => metric.length === 0 || !it.startsWith("metric="));
  const graphQuery = queryOf(chosen.length > 0 ? chosen : whole, [...others, ...metric]);
  if (graphQuery !== asked.graph) {
    stage.ariaBusy = "true";
    loadGraph(graphQuery);
  }
  if (!isFile && queryOf(whole, filters) !== asked.timeline) loadTimeline(queryOf(whole, filters));
  showFilters();
  showChosen();
}

async function followThePresent() {
  for (let took = 0; ; ) {
    const pause = Math.max(SHORTEST_PAUSE_MS, PAUSE_FACTOR * took);
    await new Promise((wake) => setTimeout(wake, pause));
    const began = performance.now();
    if (isLive() && isOpen && !document.hidden && stage.ariaBusy !== "true") {
      await loadTimeline(asked.timeline);
      if (graphFailed || chosenRanges().length === 0) await loadGraph(asked.graph ?? "");
    }
    took = performance.now() - began;
  }
}

const start = await ask("start", "");
if (typeof start === "string") {
  showMessage(start);
} else {
  const controls = byId("controls", HTMLElement);
  controls.hidden = false;
  controls.classList.toggle("for-file", start.isFile);
  if (!location.hash) {
    state.replace({ range: start.isFile ? null : start.source, filter: start.filters });
  }
  state.watch(() => update(start));
  update(start);
  if (!start.isFile) followThePresent();
}
