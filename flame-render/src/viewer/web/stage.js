// The five views, of which one fills the middle of the page.
import { Chart } from "./chart.js";
import { byId } from "./dom.js";
import { reversed, sandwich, TooManyFrames } from "./rearrange.js";
import { remembered } from "./state.js";
import { Table } from "./table.js";

/**
 * @import {Graph} from "./graph.js"
 * @import {Palette} from "./palette.js"
 */

export const VIEWS = ["flame", "icicle", "left-heavy", "sandwich", "table"];

export class Stage {
  #element = byId("stage", HTMLElement);
  #message = byId("message", HTMLElement);
  #main = new Chart("chart", "zoom");
  #callers = new Chart("callers");
  #callees = new Chart("callees");
  #table = new Table();
  #reversed = remembered(reversed);
  #sandwich = remembered(sandwich);

  constructor() {
    this.#element.append(this.#main.overview.element);
  }

  /**
   * @param {Graph} graph
   * @param {{view: string, reverse: boolean, palette: Palette, matches: Uint8Array | null}} choices
   */
  show(graph, choices) {
    try {
      this.#show(graph, choices);
    } catch (error) {
      if (!(error instanceof TooManyFrames)) throw error;
      this.say("The callers would take over 16 million frames. Keep fewer stacks with --focus.");
    }
  }

  /** @type {Stage["show"]} */
  #show(graph, { view, reverse, palette, matches }) {
    if (view !== "table" && view !== "sandwich") {
      this.#open("chart");
      const [upwards, heavyFirst] = [view === "flame", view === "left-heavy"];
      const shown = reverse ? this.#reversed(graph) : graph;
      this.#main.show({ graph: shown, upwards, heavyFirst, palette, matches });
      return;
    }
    const name = this.#table.show(graph, palette, matches);
    if (name < 0) {
      this.say("No function matches the search.");
      return;
    }
    this.#open(view);
    if (view === "table") return;
    const { callers, callees } = this.#sandwich(graph, name);
    // Here the search narrows the table, and the graphs keep their colours.
    const common = { heavyFirst: true, palette, matches: null };
    this.#callers.show({ ...common, graph: callers, upwards: true });
    this.#callees.show({ ...common, graph: callees, upwards: false });
  }

  /** @param {string} text To show in place of a graph. */
  say(text) {
    this.#message.textContent = text;
    this.#open("message");
  }

  /** Gives the keyboard to the view. */
  focus() {
    const isChart = this.#element.dataset.shows === "chart";
    byId(isChart ? "chart" : "table", HTMLElement).focus();
  }

  pointedAt() {
    return this.#main.pointedAt() ?? this.#callers.pointedAt() ?? this.#callees.pointedAt();
  }

  /** @param {string} panes */
  #open(panes) {
    this.#element.dataset.shows = panes;
    if (panes !== "chart") this.#main.show(null);
    if (panes !== "sandwich") for (const chart of [this.#callers, this.#callees]) chart.show(null);
  }
}
