// A function's lines with their weights, beside the graph.
import { button, byId, make, refill } from "./dom.js";
import { percent, quantity, signed } from "./format.js";
import { host } from "./host.js";
import { withoutSuffix } from "./names.js";
import { remembered, state } from "./state.js";

/**
 * @import {Listing, Metric, Profile, SourceText} from "./data.js"
 *
 * @typedef {object} Scene
 * @property {Profile} profile
 * @property {Metric | undefined} metric Absent for the difference of the sides.
 * @property {string} name
 * @property {boolean} isPartial Whether the graph shows less than the lines count.
 * @typedef {Listing["rows"][number][1]} Weights
 */

const NO_LINES =
  "No line of it is known. Native code needs debug information, and flamectl record or " +
  "flamed's --source-lines; folded stacks have no lines.";
const NOT_INCLUDED = "This file holds no source; write it with --with-source for that.";

export class SourcePane {
  #element = byId("source", HTMLElement);
  #body = byId("listings", HTMLElement);
  /** @type {Scene | null} */
  #scene = null;
  /** @type {Record<string, SourceText> | string | null} From the host, or why not. */
  #texts = null;
  #isNew = false;

  constructor() {
    byId("close-source", HTMLElement).addEventListener("click", () => state.push({ source: null }));
  }

  show = remembered(
    /** @type {(profile: Profile | null, metric: Metric | undefined, name: string | null, isPartial: boolean) => void} */
    (profile, metric, name, isPartial) => {
      if (name !== this.#scene?.name) [this.#texts, this.#isNew] = [null, true];
      this.#scene = profile && name ? { profile, metric, name, isPartial } : null;
      this.#element.hidden = !this.#scene;
      this.#draw();
      this.#read();
    },
  );

  async #read() {
    const scene = this.#scene;
    const [first] = scene ? listingsOf(scene) : [];
    if (!first || !host.readSource) return;
    const texts = await host.readSource(first.function);
    if (scene !== this.#scene || (typeof texts === "string" && this.#texts)) return;
    this.#texts = texts;
    this.#draw();
  }

  #draw() {
    const [scene, texts] = [this.#scene, this.#texts];
    if (!scene) return;
    byId("source-name", HTMLElement).textContent = withoutSuffix(scene.name);
    const parts = listingsOf(scene).map((listing) => {
      const text = listing.text ?? (typeof texts === "object" ? texts?.[listing.path] : undefined);
      const absence = host.readSource ? (typeof texts === "string" ? texts : null) : NOT_INCLUDED;
      const notes = (text?.notes ?? (absence ? [absence] : [])).map((it) => make("p", "note", it));
      const offer = text?.offer;
      const agree = async () => {
        await host.agreeTo(offer ?? "");
        await this.#read();
      };
      if (offer && host.readSource)
        notes.push(make("p", "", button("", agree, `Read from ${offer}`)));
      const path = make("p", "path", text?.from ?? listing.path);
      return make("div", "", path, ...notes, table(scene, listing, text?.lines ?? {}));
    });
    if (parts.length === 0) parts.push(make("p", "note", NO_LINES));
    else if (scene.isPartial) parts.unshift(make("p", "path", "Weights are of the whole profile."));
    const old = [...this.#body.children];
    // That would drop a selection.
    if (parts.length === old.length && parts.every((it, at) => it.isEqualNode(old[at] ?? null)))
      return;
    refill(this.#body, parts);
    if (this.#isNew) this.#body.querySelector(".hottest")?.scrollIntoView({ block: "nearest" });
    this.#isNew &&= host.readSource !== null && texts === null;
  }
}

/** @param {Scene} scene */
function listingsOf({ profile, name }) {
  const number = profile.names.indexOf(name);
  return profile.listings.filter((it) => it.names.includes(number));
}

/**
 * The cells of a line, and the value that its bar shows.
 * @param {Scene} scene
 * @returns {{headings: string[], cells: (weights: Weights) => string[], value: (weights: Weights) => number}}
 */
function columnsOf({ profile, metric }) {
  if (metric) {
    const at = profile.metrics.indexOf(metric);
    const whole = metric.values.reduce((sum, it) => sum + it, 0);
    const amount = (/** @type {number} */ it) => (it ? quantity(it, metric.unit) : "");
    return {
      headings: ["Self", "Total", "Share"],
      value: (weights) => weights[at]?.[1] ?? 0,
      cells(weights) {
        const [own = 0, total = 0] = weights[at] ?? [];
        return [amount(own), amount(total), total ? percent(total, whole) : ""];
      },
    };
  }
  const unit = profile.metrics[profile.compares?.[0] ?? 0]?.unit ?? "";
  const sides = (/** @type {Weights} */ weights) =>
    profile.compares?.map((it) => weights[it]?.[1]) ?? [];
  const value = (/** @type {Weights} */ weights) => {
    const [before = 0, after = 0] = sides(weights);
    return after - before;
  };
  return {
    headings: ["Before", "After", "Change"],
    value,
    cells: (weights) => [
      ...sides(weights).map((it) => quantity(it ?? 0, unit)),
      signed(value(weights), unit),
    ],
  };
}

/**
 * @param {Scene} scene
 * @param {Listing} listing
 * @param {Record<number, string>} code
 */
function table(scene, { rows }, code) {
  const { headings, cells, value } = columnsOf(scene);
  const weights = new Map(rows);
  const largest = rows.reduce((most, [, it]) => Math.max(most, Math.abs(value(it))), 0);
  const numbers = [...new Set([...weights.keys(), ...Object.keys(code).map(Number)])].sort(
    (a, b) => a - b,
  );
  const hasCode = Object.keys(code).length > 0;
  const body = numbers.map((line, at) => {
    const weight = weights.get(line);
    const amount = weight ? value(weight) : 0;
    const texts = weight ? cells(weight) : headings.map(() => "");
    const row = make("tr", amount < 0 ? "fell" : "", ...texts.map((it) => make("td", "", it)));
    row.append(make("td", "line", `${line || "?"}`), make("td", "code", code[line] ?? ""));
    row.classList.toggle("hottest", largest > 0 && Math.abs(amount) === largest);
    row.classList.toggle("after-skip", hasCode && at > 0 && numbers[at - 1] !== line - 1);
    row.style.setProperty(
      "--heat",
      `${largest && Math.round((100 * Math.abs(amount)) / largest)}%`,
    );
    return row;
  });
  const head = make("tr", "", ...[...headings, "Line", ""].map((it) => make("th", "", it)));
  return make("table", "", make("thead", "", head), make("tbody", "", ...body));
}
