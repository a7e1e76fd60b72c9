// The timeline: drag a range for its graph, and a second one for their difference.
import { button, byId, make, refill, swatch } from "viewer/dom.js";
import { onDrag, pointIn } from "viewer/drag.js";
import { quantity } from "viewer/format.js";
import { currentPalette } from "viewer/theme.js";
import { hideTooltip, showTooltip } from "viewer/tooltip.js";
import { addFilter } from "./filters.js";
import { markers } from "./marks.js";
import { Axis, colorsOf, plot } from "./plot.js";
import { choose } from "./ranges.js";
import { dateAndTime, spanOf } from "./times.js";

/**
 * @import {Point} from "viewer/drag.js"
 * @import {History} from "./api.js"
 * @import {Span} from "./times.js"
 */

/** How near to the edge of a range, in pixels, a drag moves that edge. */
const GRIP = 5;
const MOST_NAMED = 30;

export class Timeline {
  #element = byId("timeline", HTMLElement);
  #canvas = byId("plot", HTMLCanvasElement);
  #marks = byId("overlay", HTMLElement);
  #boxes = ["A", "B"].map((it) => make("div", `chosen ${it.toLowerCase()}`, make("b", "", it)));
  /** @type {History | null} */
  #history = null;
  /** @type {Span[]} */
  #chosen = [];
  /** @type {Map<string | null, string>} */
  #colors = new Map();
  #axis = new Axis({ start: 0, end: 1 }, 1);
  #isDragging = false;
  /** @type {MouseEvent | null} */
  #pointer = null;

  constructor() {
    onDrag(this.#canvas, {
      move: (from, to) => {
        this.#isDragging = true;
        this.#placeBoxes(this.#dragged(from, to));
      },
      drop: (from, to) => this.#endDrag(this.#dragged(from, to)),
      click: ({ x }) => this.#grabbed(x) || choose([]),
      cancel: () => this.#endDrag(null),
    });
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", () => {
      this.#pointer = null;
      hideTooltip();
    });
    new ResizeObserver(() => this.#draw()).observe(this.#element);
  }

  /** @param {History | string} answer */
  show(answer) {
    const isError = typeof answer === "string";
    byId("timeline-message", HTMLElement).textContent = isError ? answer : "";
    // Time must not slide away under a drag.
    if (isError || this.#isDragging) return;
    this.#history = answer;
    this.#colors = colorsOf(answer.series);
    const keys = answer.series.map(({ service, label }) => {
      const keep = () => addFilter("service", `${service}`);
      const key = button("", keep, swatch(this.#colors.get(service) ?? ""), label);
      key.disabled = !service;
      key.title = service
        ? "Keep only this service"
        : answer.otherServices.slice(0, MOST_NAMED).join(", ");
      return key;
    });
    refill(byId("services", HTMLElement), keys);
    this.#draw();
  }

  /** @param {Span[]} chosen */
  mark(chosen) {
    this.#chosen = chosen;
    this.#draw();
  }

  #draw() {
    const history = this.#history;
    if (!history || this.#isDragging) return;
    const { clientWidth: width, clientHeight: height } = this.#element;
    this.#axis = new Axis(spanOf(history.range), width);
    plot(this.#canvas, { width, height }, history, this.#colors, currentPalette());
    const gaps = history.gaps.map((gap) => this.#place(make("div", "gap", "gap"), spanOf(gap)));
    refill(this.#marks, [...gaps, ...this.#boxes, ...markers(history, this.#axis)]);
    this.#placeBoxes(this.#chosen);
    if (this.#pointer) this.#hover(this.#pointer);
  }

  /** @param {Span[]} spans */
  #placeBoxes(spans) {
    for (const [at, box] of this.#boxes.entries()) this.#place(box, spans[at]);
  }

  /**
   * @param {HTMLElement} element
   * @param {Span | undefined} span
   */
  #place(element, span) {
    const axis = this.#axis;
    element.hidden = !span || span.end <= axis.span.start || span.start >= axis.span.end;
    if (span) element.style.left = `${axis.xOf(span.start)}px`;
    if (span) element.style.width = `${axis.xOf(span.end) - axis.xOf(span.start)}px`;
    return element;
  }

  /**
   * The chosen range at `x`, and which of its ends a drag from there moves.
   * @param {number} x
   */
  #grabbed(x) {
    for (const span of this.#chosen) {
      const [left, right] = [this.#axis.xOf(span.start), this.#axis.xOf(span.end)];
      if (x < left - GRIP || x > right + GRIP) continue;
      const isAtEnd = x > right - GRIP;
      return { span, movesStart: !isAtEnd, movesEnd: isAtEnd || x > left + GRIP };
    }
    return null;
  }

  /**
   * The ranges that a drag leaves, the earlier first. A third range starts afresh.
   * @param {Point} from
   * @param {Point} to
   */
  #dragged(from, to) {
    const [first, last] = [this.#axis.momentAt(from.x), this.#axis.momentAt(to.x)];
    const grabbed = this.#grabbed(from.x);
    const ends = grabbed
      ? [
          grabbed.span.start + (grabbed.movesStart ? last - first : 0),
          grabbed.span.end + (grabbed.movesEnd ? last - first : 0),
        ]
      : [first, last];
    const others = this.#chosen.filter((it) => it !== grabbed?.span);
    const span = this.#snapped({ start: Math.min(...ends), end: Math.max(...ends) });
    return [...(others.length < 2 ? others : []), span].sort((a, b) => a.start - b.start);
  }

  /**
   * To whole bars, so that the graph is of what the box covers.
   * @param {Span} span
   */
  #snapped(span) {
    const touched = (this.#history?.slices.map(spanOf) ?? []).filter(
      (it) => it.start < span.end && it.end > span.start,
    );
    const held = touched.filter(
      (it) => it.start + it.end >= 2 * span.start && it.start + it.end <= 2 * span.end,
    );
    const bars = held.length > 0 ? held : touched;
    return { start: bars[0]?.start ?? span.start, end: bars.at(-1)?.end ?? span.end };
  }

  /** @param {Span[] | null} spans */
  #endDrag(spans) {
    this.#isDragging = false;
    if (spans && this.#history) choose(spans);
    this.#draw();
  }

  /** @param {MouseEvent} pointer */
  #hover(pointer) {
    const { x } = pointIn(this.#canvas, pointer);
    this.#pointer = pointer;
    if (!this.#history) return;
    const grabbed = this.#isDragging ? null : this.#grabbed(x);
    const grip = grabbed?.movesStart === grabbed?.movesEnd ? "grab" : "ew-resize";
    this.#canvas.style.cursor = grabbed ? grip : "";
    const moment = this.#axis.momentAt(x);
    const { slices, series, unit } = this.#history;
    const at = slices.map(spanOf).findIndex((it) => it.start <= moment && moment <= it.end);
    const rows = series.flatMap(({ service, label, rates }) => {
      const color = swatch(this.#colors.get(service) ?? "");
      return rates[at] ? row(quantity(rates[at], unit), color, label) : [];
    });
    const rest = at < 0 ? make("p", "", "Nothing was sampled then") : make("dl", "", ...rows);
    showTooltip(pointer, [make("b", "", dateAndTime(moment)), rest]);
  }
}

/**
 * @param {string} amount
 * @param {(Node | string)[]} subject
 */
function row(amount, ...subject) {
  return [make("dt", "", amount), make("dd", "", ...subject)];
}
