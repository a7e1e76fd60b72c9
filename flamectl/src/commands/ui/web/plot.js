// Drawing each service's use as stacked bars, with their axes.
import { blank } from "viewer/dom.js";
import { number } from "viewer/format.js";
import { hashOf } from "viewer/hash.js";
import { spanOf, ticks, zoneName } from "./times.js";

/**
 * @import {Palette} from "viewer/palette.js"
 * @import {History, Series} from "./api.js"
 * @import {Span} from "./times.js"
 */

const [LEFT, TOP, BOTTOM] = [40, 34, 18];
const [MIB, GIB] = [2 ** 20, 2 ** 30];
const TICK_SPACING = 90;
const COLORS =
  "#f2a65a #5b9bd9 #63c3a0 #a983d6 #e8cf62 #d9728c #7fd0e6 #9a7b5f #8fae3e #4a68b0 #c8563c #eab0d8".split(
    " ",
  );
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
 * A service's colour comes from its name, so that it is the same after a reload. Of two that want
 * one, the later in the alphabet takes the next.
 * @param {Series[]} series
 */
export function colorsOf(series) {
  /** @type {Map<string | null, string>} */
  const colors = new Map([[null, OTHERS]]);
  for (const service of series.flatMap((it) => it.service ?? []).sort()) {
    const first = (hashOf(service) >>> 8) % COLORS.length;
    const taken = new Set(colors.values());
    const choices = [...COLORS.slice(first), ...COLORS.slice(0, first)];
    colors.set(service, choices.find((it) => !taken.has(it)) ?? OTHERS);
  }
  return colors;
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
  const sums = slices.map((_, at) => series.reduce((sum, it) => sum + (it.rates[at] ?? 0), 0));
  const most = Math.max(0.01, ...sums);
  const [scale, unitName] =
    unit === "bytes" ? (most < GIB ? [MIB, "MiB"] : [GIB, "GiB"]) : [1, unit];
  const ceiling = scale * roundUp(most / scale);
  const yOf = (/** @type {number} */ rate) =>
    Math.round(floor - Math.min(1, rate / ceiling) * (floor - TOP));

  context.font = "11px system-ui, sans-serif";
  context.textAlign = "right";
  for (const rate of [0, ceiling / 2, ceiling]) {
    context.fillStyle = palette.line;
    context.fillRect(LEFT, yOf(rate), width, 1);
    context.fillStyle = palette.faintInk;
    context.fillText(number(rate / scale), LEFT - 6, yOf(rate));
  }
  context.textAlign = "left";
  context.fillText(unitName, 0, TOP - 12);
  context.fillText(zoneName(axis.span.end), 0, height - 7, LEFT - 4);
  for (const { at, label } of ticks(axis.span, TICK_SPACING * axis.millisecondsPerPixel)) {
    const x = axis.xOf(at);
    context.fillRect(x, floor, 1, BOTTOM / 2);
    if (x + context.measureText(label).width < width) context.fillText(label, x + 4, height - 7);
  }

  for (const [at, { start, end }] of slices.map(spanOf).entries()) {
    let below = 0;
    for (const { service, rates } of series) {
      const above = below + (rates[at] ?? 0);
      context.fillStyle = colors.get(service) ?? OTHERS;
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
