// The timeline: drag a range for its graph, and a second one for their difference.
import { byId, make, swatch } from "viewer/dom.js";
import { onDrag, pointIn } from "viewer/drag.js";
import { quantity, signed } from "viewer/format.js";
import { currentPalette } from "viewer/theme.js";
import { hideTooltip, showTooltip } from "viewer/tooltip.js";
import { addFilter } from "./filters.js";
import { Axis, colorsOf, plot } from "./plot.js";
import { choose } from "./ranges.js";
import { dateAndTime, spanOf } from "./times.js";

/**
 * @import {Point} from "viewer/drag.js"
 * @import {Event, History} from "./api.js"
 * @import {Span} from "./times.js"
 */

/** How near to the edge of a range, in pixels, a drag moves that edge. */
const GRIP = 5;
/** How many slices on each side of an event a click on it compares. */
const AROUND_EVENT = 15;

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
    this.#canvas.addEventListener("pointerleave", hideTooltip);
    new ResizeObserver(() => this.#draw()).observe(this.#element);
  }

  /** @param {History | string} answer */
  show(answer) {
    const isError = typeof answer === "string";
    byId("timeline-message", HTMLElement).textContent = isError ? answer : "";
    // Time must not slide away under a drag.
    if (isError || this.#isDragging) return;
    this.#history = answer;
    this.#colors = colorsOf(answer.series, this.#colors);
    const keys = answer.series.map(({ comm, label }) => {
      const key = make("button", "", swatch(this.#colors.get(comm) ?? ""), label);
      key.disabled = !comm;
      key.title = comm ? "Keep only this process" : "";
      key.addEventListener("click", () => addFilter("comm", `${comm}`));
      return key;
    });
    byId("processes", HTMLElement).replaceChildren(...keys);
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
    const events = history.events.map((event) => this.#marker(event, history));
    this.#marks.replaceChildren(...gaps, ...this.#boxes, ...events);
    this.#placeBoxes(this.#chosen);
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
   * @param {Event} event
   * @param {History} history
   */
  #marker(event, { slices, events }) {
    const at = Date.parse(event.at);
    const marker = make("button", "event", "▼");
    marker.style.left = `${this.#axis.xOf(at)}px`;
    marker.ariaLabel = `Shift in ${event.shifts.map((it) => it.name).join(", ")}`;
    marker.addEventListener("pointerleave", hideTooltip);
    marker.addEventListener("pointermove", (pointer) => {
      const shifts = event.shifts.map(({ name, delta }) => row(signed(delta, "cores"), name));
      const advice = make("small", "", "Click to compare before and after");
      showTooltip(pointer, [
        make("b", "", dateAndTime(at)),
        make("dl", "", ...shifts.flat()),
        advice,
      ]);
    });
    marker.addEventListener("click", () => {
      const [spans, moments] = [slices.map(spanOf), events.map((it) => Date.parse(it.at))];
      const first = spans.filter((it) => it.start < at).slice(-AROUND_EVENT)[0];
      const last = spans
        .filter((it) => it.end > at)
        .slice(0, AROUND_EVENT)
        .at(-1);
      const start = Math.max(first?.start ?? at, ...moments.filter((it) => it < at));
      const end = Math.min(last?.end ?? at, ...moments.filter((it) => it > at));
      hideTooltip();
      choose([
        { start, end: at },
        { start: at, end },
      ]);
    });
    return marker;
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
    if (!this.#history) return;
    const grabbed = this.#isDragging ? null : this.#grabbed(x);
    const grip = grabbed?.movesStart === grabbed?.movesEnd ? "grab" : "ew-resize";
    this.#canvas.style.cursor = grabbed ? grip : "";
    const moment = this.#axis.momentAt(x);
    const { slices, series, unit } = this.#history;
    const at = slices.map(spanOf).findIndex((it) => it.start <= moment && moment <= it.end);
    const rows = series.flatMap(({ comm, label, cores }) => {
      const color = swatch(this.#colors.get(comm) ?? "");
      return cores[at] ? row(quantity(cores[at], unit), color, label) : [];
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
