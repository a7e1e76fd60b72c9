// Drawing CPU by process as stacked bars, with their axes.
import { blank } from "viewer/dom.js";
import { number } from "viewer/format.js";
import { spanOf, ticks } from "./times.js";

/**
 * @import {Palette} from "viewer/palette.js"
 * @import {History, Series} from "./api.js"
 * @import {Span} from "./times.js"
 */

const [LEFT, TOP, BOTTOM] = [40, 16, 18];
const TICK_SPACING = 90;
/** Neighbours differ in lightness as well as in hue. */
const COLORS = "#f2a65a #5b9bd9 #63c3a0 #a983d6 #e8cf62 #d9728c #7fd0e6 #9a7b5f".split(" ");
const OTHERS = "#9aa3af";

/** Places moments along the plot. */
export class Axis {
  /**
   * @param {Span} span
   * @param {number} width Of the canvas.
   */
  constructor(span, width) {
    this.span = span;
    this.millisecondsPerPixel = Math.max(1, span.end - span.start) / Math.max(1, width - LEFT);
  }

  /** @param {number} moment */
  xOf(moment) {
    return Math.round(LEFT + (this.#within(moment) - this.span.start) / this.millisecondsPerPixel);
  }

  /** @param {number} x */
  momentAt(x) {
    return this.#within(this.span.start + (x - LEFT) * this.millisecondsPerPixel);
  }

  /** @param {number} moment */
  #within(moment) {
    return Math.max(this.span.start, Math.min(moment, this.span.end));
  }
}

/**
 * A process keeps its colour for as long as it stays among the named ones.
 * @param {Series[]} series
 * @param {Map<string | null, string>} earlier
 */
export function colorsOf(series, earlier) {
  const kept = new Set(series.map((it) => earlier.get(it.comm)));
  const free = COLORS.filter((color) => !kept.has(color));
  const colorOf = (/** @type {string | null} */ comm) =>
    (comm === null ? null : (earlier.get(comm) ?? free.shift())) ?? OTHERS;
  return new Map(series.map(({ comm }) => [comm, colorOf(comm)]));
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {{width: number, height: number}} size
 * @param {History} history
 * @param {Map<string | null, string>} colors
 * @param {Palette} palette
 */
export function plot(canvas, { width, height }, { range, slices, series, unit }, colors, palette) {
  const context = blank(canvas, width, height);
  const axis = new Axis(spanOf(range), width);
  const floor = height - BOTTOM;
  const sums = slices.map((_, at) => series.reduce((sum, it) => sum + (it.cores[at] ?? 0), 0));
  // The open window can be too short to say much, so it does not set the scale.
  const ceiling = roundUp(Math.max(0.01, ...(sums.length > 1 ? sums.slice(0, -1) : sums)));
  const yOf = (/** @type {number} */ cores) =>
    Math.round(floor - Math.min(1, cores / ceiling) * (floor - TOP));

  context.font = "11px system-ui, sans-serif";
  context.textAlign = "right";
  for (const cores of [0, ceiling / 2, ceiling]) {
    context.fillStyle = palette.line;
    context.fillRect(LEFT, yOf(cores), width, 1);
    context.fillStyle = palette.faintInk;
    context.fillText(number(cores), LEFT - 6, yOf(cores));
  }
  context.textAlign = "left";
  context.fillText(unit, 0, 4);
  for (const { at, label } of ticks(axis.span, TICK_SPACING * axis.millisecondsPerPixel)) {
    const x = axis.xOf(at);
    context.fillRect(x, floor, 1, BOTTOM / 2);
    if (x + context.measureText(label).width < width) context.fillText(label, x + 4, height - 7);
  }

  for (const [at, { start, end }] of slices.map(spanOf).entries()) {
    let below = 0;
    for (const { comm, cores } of series) {
      const above = below + (cores[at] ?? 0);
      context.fillStyle = colors.get(comm) ?? OTHERS;
      const x = axis.xOf(start);
      context.fillRect(x, yOf(above), Math.max(1, axis.xOf(end) - x), yOf(below) - yOf(above));
      below = above;
    }
  }
}

/** @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((it) => it * power >= value) ?? 10);
}
