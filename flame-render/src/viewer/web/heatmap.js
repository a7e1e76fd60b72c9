// When the samples were taken: seconds across, and the offset within the second down.
import { blank, byId, make } from "./dom.js";
import { onDrag, pointIn } from "./drag.js";
import { number, quantity } from "./format.js";
import { waitsInPart } from "./looks.js";
import { along } from "./palette.js";
import { remembered, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * @import {Metric, Profile} from "./data.js"
 * @import {Point} from "./drag.js"
 * @import {Stretch} from "./graph.js"
 * @import {Palette} from "./palette.js"
 */

const ROWS = 40;
const CELL_HEIGHT = 3;
const [LEFT, BOTTOM] = [52, 18];
const [NARROWEST, WIDEST] = [3, 160];
const LABEL_SPACING = 56;
/** For a column that holds several seconds, and for the labels. */
const ROUND_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

/**
 * The stretch in a URL's `time`, such as `1.5-2.25` in seconds.
 * @param {string | null} text
 * @returns {Stretch | null}
 */
export function parseStretch(text) {
  const [from = 0, to = 0] = (text ?? "").split("-").map((it) => Math.round(1000 * Number(it)));
  return from < to ? { from, to } : null;
}

export class HeatMap {
  #section = byId("heat", HTMLElement);
  #canvas = byId("heat-map", HTMLCanvasElement);
  #caption = byId("heat-caption", HTMLElement);
  #clear = byId("heat-clear", HTMLElement);
  /** @type {{profile: Profile, metric: Metric, palette: Palette} | null} */
  #scene = null;
  /** @type {ReturnType<typeof gridOf> | null} */
  #grid = null;
  #gridOf = remembered(gridOf);

  constructor() {
    const canvas = this.#canvas;
    onDrag(canvas, {
      move: (from, to) => this.#paint(this.#between(from, to)),
      drop: (from, to) => choose(this.#between(from, to)),
      click: () => choose(null),
      cancel: () => this.#paint(),
    });
    canvas.addEventListener("pointermove", (event) => this.#hover(event));
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
    this.#clear.addEventListener("click", () => choose(null));
    new ResizeObserver(() => this.#paint()).observe(this.#section);
  }

  /** @param {{profile: Profile, metric: Metric, palette: Palette} | null} scene */
  show(scene) {
    this.#scene = scene;
    this.#section.hidden = !scene;
    this.#paint();
  }

  #paint(stretch = parseStretch(state.get("time"))) {
    if (!this.#scene) return;
    const { profile, metric, palette } = this.#scene;
    const width = this.#section.clientWidth;
    this.#grid = this.#gridOf(profile, metric, Math.max(NARROWEST, width - LEFT));
    const { cells, hottest, start, period, columnWidth } = this.#grid;
    const context = blank(this.#canvas, width, ROWS * CELL_HEIGHT + BOTTOM);
    const leftOf = (/** @type {number} */ column) => Math.round(LEFT + column * columnWidth);
    cells.forEach((value, cell) => {
      const [column, at] = [Math.floor(cell / ROWS), start + (cell * period) / ROWS];
      const isChosen = !stretch || (at >= stretch.from && at < stretch.to);
      context.globalAlpha = (isChosen ? 1 : 0.3) * (value > 0 ? 1 : 0.35);
      context.fillStyle = value > 0 ? along(palette.heat, value / hottest) : palette.line;
      const cellWidth = leftOf(column + 1) - leftOf(column) - (columnWidth > 8 ? 1 : 0);
      context.fillRect(leftOf(column), (cell % ROWS) * CELL_HEIGHT, cellWidth, CELL_HEIGHT);
    });

    context.globalAlpha = 1;
    context.fillStyle = palette.faintInk;
    context.font = "11px system-ui, sans-serif";
    const step = 1000 * roundSeconds((LABEL_SPACING / columnWidth) * (period / 1000));
    const end = start + (cells.length / ROWS) * period;
    for (let at = Math.ceil(start / step) * step; at < end; at += step) {
      const x = leftOf((at - start) / period);
      context.fillText(`${number(at / 1000)} s`, x, ROWS * CELL_HEIGHT + BOTTOM / 2 + 1);
    }
    context.textAlign = "right";
    context.fillText("+0", LEFT - 6, 6);
    context.fillText(
      `+${quantity(period / 2, "ms")}`,
      LEFT - 4,
      (ROWS * CELL_HEIGHT) / 2,
      LEFT - 4,
    );
    context.fillText(`+${quantity(period, "ms")}`, LEFT - 6, ROWS * CELL_HEIGHT - 6);
    this.#caption.textContent = stretch ? label(stretch) : "Drag for the graph of a stretch";
    this.#clear.hidden = !stretch;
  }

  /** @param {Point} point */
  #cellAt({ x, y }) {
    const { cells, columnWidth } = this.#grid ?? { cells: [], columnWidth: 1 };
    const column = clamp(Math.floor((x - LEFT) / columnWidth), cells.length / ROWS - 1);
    return column * ROWS + clamp(Math.floor(y / CELL_HEIGHT), ROWS - 1);
  }

  /**
   * @param {Point} a
   * @param {Point} b
   */
  #between(a, b) {
    const { start, period } = this.#grid ?? { start: 0, period: 0 };
    const ends = [this.#cellAt(a), this.#cellAt(b)];
    const timeOf = (/** @type {number} */ cell) => start + (cell * period) / ROWS;
    return { from: timeOf(Math.min(...ends)), to: timeOf(Math.max(...ends) + 1) };
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    if (!this.#scene) return;
    const point = pointIn(this.#canvas, event);
    const value = quantity(this.#grid?.cells[this.#cellAt(point)] ?? 0, this.#scene.metric.unit);
    showTooltip(event, [make("b", "", label(this.#between(point, point))), make("p", "", value)]);
  }

  /**
   * Left and right move the stretch by a column, or with Shift its end alone.
   * @param {KeyboardEvent} event
   */
  #onKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || !this.#grid) return;
    event.preventDefault();
    const { start, period, cells } = this.#grid;
    const old = parseStretch(state.get("time")) ?? { from: start - period, to: start };
    const from = Math.max(start, old.from + (event.shiftKey ? 0 : direction * period));
    const to = Math.max(from + period, old.to + direction * period);
    if (to <= start + (cells.length / ROWS) * period) choose({ from, to });
  }
}

/**
 * Sums the rows by cell. Where threads both ran and waited, it shows the running.
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {number} width
 */
function gridOf(profile, { values }, width) {
  const { milliseconds, waiting } = profile.rows;
  let [first, last] = [Number.POSITIVE_INFINITY, 0];
  for (const at of milliseconds ?? []) {
    if (at < first) first = at;
    if (at > last) last = at;
  }
  const period = 1000 * roundSeconds(((last - first) / 1000) * (NARROWEST / width));
  const start = Math.floor(first / period) * period;
  const columns = Math.floor((last - start) / period) + 1;
  const cells = new Float64Array(columns * ROWS);
  const skipped = waitsInPart(profile) ? waiting : null;
  milliseconds?.forEach((at, row) => {
    if (Number.isNaN(at) || skipped?.[row]) return;
    const cell = Math.floor(((at - start) * ROWS) / period);
    cells[cell] = (cells[cell] ?? 0) + (values[row] ?? 0);
  });
  // A few outliers must not leave all other cells pale.
  const filled = cells.filter((value) => value > 0).sort();
  const hottest = filled[Math.floor(filled.length * 0.99)] ?? 1;
  return { cells, hottest, start, period, columnWidth: Math.min(WIDEST, width / columns) };
}

/** @param {number} atLeast */
function roundSeconds(atLeast) {
  return ROUND_SECONDS.find((it) => it >= atLeast) ?? 3600 * Math.ceil(atLeast / 3600);
}

/** @param {Stretch | null} stretch */
function choose(stretch) {
  state.push({ time: stretch && `${stretch.from / 1000}-${stretch.to / 1000}` });
}

/** @param {Stretch} stretch */
function label({ from, to }) {
  return `${(from / 1000).toFixed(3)} s to ${(to / 1000).toFixed(3)} s`;
}

/**
 * @param {number} value
 * @param {number} most
 */
function clamp(value, most) {
  return Math.max(0, Math.min(value, most));
}
