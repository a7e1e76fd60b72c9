// A strip beside a graph that is taller than the window, with all of it. Dragging on it scrolls.
import { blank, make } from "./dom.js";
import { onDrag } from "./drag.js";
import { Strips } from "./strips.js";

/**
 * @import {Point} from "./drag.js"
 * @import {Cell} from "./layout.js"
 * @import {Looks} from "./looks.js"
 */

export class Overview {
  #canvas = make("canvas", "");
  #window = make("div", "");
  element = make("div", "overview", this.#canvas, this.#window);

  /** @param {(share: number) => void} scrollTo Brings that share of the height to the middle. */
  constructor(scrollTo) {
    const follow = (/** @type {Point} */ { y }) => scrollTo(y / this.element.clientHeight);
    onDrag(this.element, {
      move: (_, to) => follow(to),
      drop: (_, to) => follow(to),
      click: follow,
    });
  }

  /**
   * @param {Cell[][]} rows
   * @param {number} rowsInAll With the empty ones that fill the window.
   * @param {Looks} looks
   * @param {boolean} upwards
   */
  paint(rows, rowsInAll, looks, upwards) {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (width === 0) return;
    const context = blank(this.#canvas, width, height);
    const scale = context.canvas.width / (rows[0]?.[0]?.width ?? 1);
    const step = Math.ceil(rowsInAll / height);
    const strips = new Strips(context.canvas.width, Math.ceil(rows.length / step));
    for (let depth = 0; depth < rows.length; depth += step) {
      for (const cell of rows[depth] ?? []) {
        const from = Math.round(cell.x * scale);
        const to = Math.round((cell.x + cell.width) * scale);
        if (to === from) continue;
        strips.fill(depth / step, from, to, looks.fill(cell), looks.isFaded(cell) ? 0.35 : 1);
      }
    }
    const edge = (/** @type {number} */ row) => Math.round((row * step * height) / rowsInAll);
    strips.draw(context, (row) => [
      upwards ? height - edge(row + 1) : edge(row),
      edge(row + 1) - edge(row),
    ]);
  }

  /**
   * Marks the part that is in view. All are in pixels of the graph.
   * @param {number} top
   * @param {number} height
   * @param {number} whole
   */
  mark(top, height, whole) {
    this.#window.style.top = `${(100 * top) / whole}%`;
    this.#window.style.height = `${(100 * height) / whole}%`;
  }
}
