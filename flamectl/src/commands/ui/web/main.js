// Starts the page of `flamectl ui`, and fetches again what a change in the URL or in time outdates.
import { showMessage, showProfile } from "viewer/app.js";
import { unpack } from "viewer/data.js";
import { byId } from "viewer/dom.js";
import { host } from "viewer/host.js";
import { state } from "viewer/state.js";
import { ask, Failure, queryOf, request } from "./api.js";
import { showExport } from "./export.js";
import { inMode, narrow, showFilters, suggestServices } from "./filters.js";
import { showFindings } from "./findings.js";
import { chosenRanges, isLive, onFreeze, showRanges } from "./ranges.js";
import { Timeline } from "./timeline.js";
import { parseRange, useZone } from "./times.js";

/** @import {Graph, History} from "./api.js" */

const TICK_MS = 1000;
const SHORTEST_PAUSE_MS = 4000;
/** Live updates rest this many times as long as they take, to bound the load on the daemon. */
const PAUSE_FACTOR = 4;

const timeline = new Timeline();
const stage = byId("stage", HTMLElement);
/** The latest questions. An answer to an earlier one is dropped. */
const asked = { timeline: "", graph: /** @type {string | null} */ (null) };
/** Why the last one of each went unanswered, while it is being asked again. */
const troubles = { timeline: "", graph: "" };
const shown = {
  history: /** @type {History | null} */ (null),
  graph: /** @type {Graph | null} */ (null),
};
/** @type {string[]} */
let roots = [];
/** @type {string | null} The service to whose verdict the next graph zooms. */
let blamed = null;
let underWay = 0;

/**
 * The answer, or `null` if it is outdated or may yet come. What is on the screen then stays.
 * @template {"timeline" | "graph"} Name
 * @param {Name} name
 * @param {string} query
 */
async function latest(name, query) {
  asked[name] = query;
  underWay += 1;
  const answer = await ask(name, query);
  underWay -= 1;
  if (asked[name] !== query) return null;
  troubles[name] = answer instanceof Failure && answer.isPassing ? answer.text : "";
  const trouble = troubles.timeline || troubles.graph;
  const kept = shown.graph ? " This is the last graph that came." : "";
  byId("trouble", HTMLElement).textContent = trouble && `Retrying: ${trouble}.${kept}`;
  return troubles[name] ? null : answer;
}

/** @param {string} query */
async function loadTimeline(query) {
  const answer = await latest("timeline", query);
  if (!answer) return;
  shown.history = answer instanceof Failure ? null : answer;
  if (shown.history) {
    useZone(shown.history.offsets);
    showFindings(shown.history);
    const { series, otherServices } = shown.history;
    suggestServices([...series.flatMap((it) => it.service ?? []), ...otherServices]);
  }
  timeline.show(answer instanceof Failure ? answer.text : answer);
  if (!isLive() && !state.get("at")) state.replace({ at: shown.history?.pinned ?? null });
}

/** @param {string} query */
async function loadGraph(query) {
  const answer = await latest("graph", query);
  if (!answer) return;
  if (answer instanceof Failure) {
    shown.graph = null;
    showMessage(answer.text);
    showExport(null);
  } else {
    const profile = await unpack(answer.data);
    if (asked.graph !== query) return;
    shown.graph = answer;
    showProfile(profile, blamed);
    if (chosenRanges().length > 0) {
      // What was typed, such as 5m, would mean another time after a reload.
      const [a = null, b = null] = answer.ranges;
      asked.graph = graphQuery(answer.ranges);
      state.replace({ a, b });
    }
  }
  blamed = null;
  stage.ariaBusy = "false";
}

/** @param {string[]} range */
function graphQuery(range) {
  const metric = state.all("metric").map((name) => `metric=${name}`);
  const others = state
    .all("filter")
    .filter((it) => metric.length === 0 || !it.startsWith("metric="));
  return queryOf({ range, filter: [...others, ...metric] });
}

/** @param {{source: string, isFile: boolean}} start */
function update({ source, isFile }) {
  const whole = isFile ? [] : [state.get("at") ?? state.get("range") ?? source];
  const chosen = chosenRanges();
  const ofGraph = graphQuery(chosen.length > 0 ? chosen : whole);
  if (ofGraph !== asked.graph) {
    stage.ariaBusy = "true";
    loadGraph(ofGraph);
  }
  const ofTimeline = queryOf({ range: whole, filter: state.all("filter") });
  if (!isFile && ofTimeline !== asked.timeline) loadTimeline(ofTimeline);
  byId("findings", HTMLElement).hidden = chosen.length > 0;
  showFilters();
  const spans = chosen.map(parseRange);
  const known = spans.every(Boolean) ? spans.flatMap((it) => it ?? []) : [];
  showRanges(known);
  timeline.mark(known);
}

async function keepUp() {
  // The quicker of the last two counts, as one slow answer says more of a stall than of the load.
  let [took, tookBefore, rested] = [0, 0, 0];
  for (;;) {
    await new Promise((wake) => setTimeout(wake, TICK_MS));
    rested += TICK_MS;
    const pause = Math.max(SHORTEST_PAUSE_MS, PAUSE_FACTOR * Math.min(took, tookBefore));
    const isOpen = asked.timeline !== "" && (shown.history?.isOpen ?? true);
    const isDue = isLive() && isOpen && rested >= pause;
    const hasTrouble = troubles.timeline || troubles.graph;
    if (underWay > 0 || document.hidden || !(isDue || hasTrouble)) continue;
    const began = performance.now();
    const isGraphDue =
      troubles.graph || (isLive() && (!shown.graph || chosenRanges().length === 0));
    await Promise.all([
      asked.timeline && loadTimeline(asked.timeline),
      isGraphDue && loadGraph(asked.graph ?? ""),
    ]);
    const wasSound = !hasTrouble && !troubles.timeline && !troubles.graph;
    [took, tookBefore, rested] = [wasSound ? performance.now() - began : 0, took, 0];
  }
}

host.narrow = narrow;
host.onShown = (picture) => showExport(shown.graph && { graph: shown.graph, picture, roots });
host.openVerdict = (mode, service) => {
  blamed = service;
  state.push({ ...inMode(mode), source: null });
};
host.readSource = async (name) => {
  const { ranges: range = [], filters: filter = [] } = shown.graph ?? {};
  const answer = await ask("source", queryOf({ range, filter, subject: [name] }));
  return answer instanceof Failure ? answer.text : answer;
};
host.agreeTo = async (folder) => {
  const answer = await request("roots", (it) => it.json(), { method: "POST", body: folder });
  if (!(answer instanceof Failure)) roots = answer;
  state.announce();
};
onFreeze(
  () => (chosenRanges().length === 0 ? shown.graph?.ranges[0] : shown.history?.pinned) ?? null,
);

const start = await ask("start", "");
if (start instanceof Failure) {
  showMessage(start.text);
} else {
  roots = start.roots;
  const controls = byId("controls", HTMLElement);
  controls.hidden = false;
  controls.classList.toggle("for-file", start.isFile);
  if (!location.hash) {
    state.replace({ range: start.isFile ? null : start.source, filter: start.filters });
  }
  state.watch(() => update(start));
  update(start);
  keepUp();
}
