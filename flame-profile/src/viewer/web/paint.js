// Drawing rows of cells on a canvas.
import { blank } from "./dom.js";
import { nameAt } from "./graph.js";
import { FONT, fit } from "./labels.js";
import { ROW_HEIGHT } from "./layout.js";

/**
 * @import {Graph} from "./graph.js"
 * @import {Cell} from "./layout.js"
 * @import {Looks} from "./looks.js"
 */

const HEIGHT = ROW_HEIGHT - 1;
const PADDING = 4;
const NARROWEST_LABEL = 26;
const NARROWEST_GAP = 3;
const FADED = 0.35;
const ABOVE_ZOOM = 0.55;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Graph} graph
 * @param {Looks} looks
 * @param {{cells: Cell[], y: number, isAboveZoom: boolean}[]} rows
 */
export function paint(context, graph, looks, rows) {
  const { palette } = looks;
  const hatching = hatch(context, palette.paper);
  const snap = (/** @type {number} */ x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
  context.font = FONT;
  context.strokeStyle = palette.ink;
  for (const { cells, y, isAboveZoom } of rows) {
    for (const cell of cells) {
      const x = snap(cell.x);
      const width = snap(cell.x + cell.width) - x - (cell.width > NARROWEST_GAP ? 1 : 0);
      if (width <= 0) continue;
      const opacity = looks.isFaded(cell) ? FADED : isAboveZoom ? ABOVE_ZOOM : 1;
      context.globalAlpha = opacity;
      context.fillStyle = looks.fill(cell);
      context.fillRect(x, y, width, HEIGHT);

      const waiting = snap(width * looks.waitingShare(cell));
      if (waiting > 0 && hatching) {
        context.fillStyle = hatching;
        context.fillRect(x + width - waiting, y, waiting, HEIGHT);
      }
      const turnover = width > NARROWEST_GAP && looks.turnover(cell);
      if (turnover) {
        context.setLineDash(turnover === "vanished" ? [3, 2] : []);
        context.strokeRect(x + 0.5, y + 0.5, width - 1, HEIGHT - 1);
      }
      if (width >= NARROWEST_LABEL) {
        const name = cell.thin ? `${cell.thin.length} thin frames` : nameAt(graph, cell.node);
        context.globalAlpha = Math.sqrt(opacity);
        context.fillStyle = palette.ink;
        context.fillText(fit(context, name, width - 2 * PADDING), x + PADDING, y + ROW_HEIGHT / 2);
      }
    }
  }
}

/**
 * Diagonal stripes.
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 */
export function hatch(context, color) {
  const size = 6;
  const tile = document.createElement("canvas");
  const pen = blank(tile, size, size);
  pen.strokeStyle = color;
  pen.globalAlpha = 0.6;
  pen.lineWidth = 2;
  for (const shift of [-size, 0, size]) {
    pen.moveTo(shift - 1, size + 1);
    pen.lineTo(shift + size + 1, -1);
  }
  pen.stroke();
  const pattern = context.createPattern(tile, "repeat");
  pattern?.setTransform(new DOMMatrix().scale(size / tile.width));
  return pattern;
}
