// What the daemon has found unasked, for the first screen. A click compares before and after.
import { button, byId, make, refill } from "viewer/dom.js";
import { state } from "viewer/state.js";
import { inMode } from "./filters.js";
import { choice, presetSince } from "./ranges.js";
import { dateAndTime, spanOf } from "./times.js";

/** @import {Finding, History} from "./api.js" */

const MODES = new Map([
  ["waiting", "offcpu"],
  ["memory", "memory"],
]);
const list = byId("findings", HTMLElement);

/** @param {History} history */
export function showFindings(history) {
  const lastingFirst = history.findings.toSorted((a, b) => Number(b.lasting) - Number(a.lasting));
  const items = lastingFirst.map((it) => item(it, history));
  const none = history.isWatched
    ? [make("li", "none", "flamed has found no regression in the last day")]
    : [];
  refill(list, items.length > 0 ? items : none);
}

/**
 * @param {Finding} finding
 * @param {History} history
 */
function item({ id, ends, at, lasting, resource, text, before, after }, history) {
  const parts = [
    make("small", "", `Finding ${lasting ? "since" : "at"} ${dateAndTime(Date.parse(at))}`),
    " ",
    text,
  ];
  const tone = ends ? "fell" : lasting || !before ? "grew" : "";
  if (!before || !after) return make("li", tone, make("span", "sentence", ...parts));
  const compare = () => {
    const [first, last] = [spanOf(before), spanOf(after)];
    const isInView = history.isOpen && spanOf(history.range).start <= first.start;
    /** @type {Record<string, string | null>} */
    const wider = isInView ? {} : { range: presetSince(first.start), at: null };
    state.push({ ...choice([first, last]), ...inMode(MODES.get(resource) ?? "cpu"), ...wider });
  };
  const sentence = button("sentence", compare, ...parts);
  sentence.title = "Compare before and after";
  sentence.dataset.key = `${id}`;
  return make("li", tone, sentence);
}
