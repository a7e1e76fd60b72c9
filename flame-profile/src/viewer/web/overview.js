// A thumbnail of a graph that is taller than the window. Dragging on it scrolls.
import { blank, make } from "./dom.js";
import { onDrag } from "./drag.js";
import { ROW_HEIGHT } from "./layout.js";

/**
 * @import {Cell} from "./layout.js"
 * @import {Looks} from "./looks.js"
 */

const [WIDTH, HEIGHT] = [132, 88];
/** With fewer rows out of view, the thumbnail would hide more than it shows. */
const FEWEST_HIDDEN_ROWS = 4;

export class Overview {
  #canvas = make("canvas", "");
  #window = make("div", "");
  element = make("div", "overview", this.#canvas, this.#window);

  /** @param {(share: number) => void} scrollTo Brings that share of the height to the middle. */
  constructor(scrollTo) {
    onDrag(this.element, {
      move: (_, { y }) => scrollTo(y / HEIGHT),
      drop: (_, { y }) => scrollTo(y / HEIGHT),
      click: ({ y }) => scrollTo(y / HEIGHT),
    });
  }

  /**
   * @param {Cell[][]} rows
   * @param {Looks} looks
   * @param {boolean} upwards
   */
  paint(rows, looks, upwards) {
    const context = blank(this.#canvas, WIDTH, HEIGHT);
    const scale = WIDTH / (rows[0]?.[0]?.width ?? 1);
    for (let y = 0; y < HEIGHT; y++) {
      for (const cell of rows[Math.floor((y * rows.length) / HEIGHT)] ?? []) {
        if (cell.width * scale < 0.25) continue;
        context.globalAlpha = looks.isFaded(cell) ? 0.35 : 1;
        context.fillStyle = looks.fill(cell);
        context.fillRect(cell.x * scale, upwards ? HEIGHT - 1 - y : y, cell.width * scale, 1);
      }
    }
  }

  /**
   * Marks the part that is in view. All are in pixels of the graph.
   * @param {number} top
   * @param {number} height
   * @param {number} whole
   */
  mark(top, height, whole) {
    this.element.hidden = whole - height < FEWEST_HIDDEN_ROWS * ROW_HEIGHT;
    this.#window.style.top = `${(100 * top) / whole}%`;
    this.#window.style.height = `${(100 * height) / whole}%`;
  }
}
