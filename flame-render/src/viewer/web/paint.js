// Drawing rows of cells on a canvas.
import { blank } from "./dom.js";
import { nameAt } from "./graph.js";
import { FONT, fit } from "./labels.js";
import { ROW_HEIGHT } from "./layout.js";
import { badgeOf, withoutSuffix } from "./names.js";
import { Strips } from "./strips.js";

/**
 * @import {Graph} from "./graph.js"
 * @import {Cell} from "./layout.js"
 * @import {Looks} from "./looks.js"
 * @typedef {{cell: Cell, x: number, y: number, width: number, opacity: number}} Box
 */

const HEIGHT = ROW_HEIGHT - 1;
const PADDING = 4;
const NARROWEST_LABEL = 26;
const NARROWEST_GAP = 3;
const BADGE_FONT = "10px system-ui, sans-serif";
const FADED = 0.35;
const ABOVE_ZOOM = 0.55;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Graph} graph
 * @param {Looks} looks
 * @param {{cells: Cell[], y: number, isAboveZoom: boolean}[]} rows
 */
export function paint(context, graph, looks, rows) {
  const ratio = devicePixelRatio;
  const strips = new Strips(context.canvas.width, rows.length);
  /** @type {Box[]} */
  const boxes = [];
  for (const [row, { cells, y, isAboveZoom }] of rows.entries()) {
    for (const cell of cells) {
      const isWide = cell.width > NARROWEST_GAP;
      const from = Math.round(cell.x * ratio);
      const to = Math.round((cell.x + cell.width) * ratio) - (isWide ? Math.round(ratio) : 0);
      if (to <= from) continue;
      const opacity = looks.isFaded(cell) ? FADED : isAboveZoom ? ABOVE_ZOOM : 1;
      strips.fill(row, from, to, looks.fill(cell), opacity);
      if (isWide) boxes.push({ cell, x: from / ratio, y, width: (to - from) / ratio, opacity });
    }
  }
  strips.draw(context, (row) => [rows[row]?.y ?? 0, HEIGHT]);
  decorate(context, graph, looks, boxes);
}

/**
 * Hatching, outlines and labels.
 * @param {CanvasRenderingContext2D} context
 * @param {Graph} graph
 * @param {Looks} looks
 * @param {Box[]} boxes
 */
function decorate(context, graph, looks, boxes) {
  context.fillStyle = (graph.waiting && hatch(context, looks.palette.paper)) ?? "transparent";
  for (const { cell, x, y, width } of boxes) {
    const waiting = Math.round(width * looks.waitingShare(cell));
    if (waiting > 0) context.fillRect(x + width - waiting, y, waiting, HEIGHT);
  }
  context.font = FONT;
  context.fillStyle = looks.palette.ink;
  context.strokeStyle = looks.palette.ink;
  for (const { cell, x, y, width, opacity } of boxes) {
    const turnover = looks.turnover(cell);
    if (!turnover && width < NARROWEST_LABEL) continue;
    context.globalAlpha = Math.sqrt(opacity);
    if (turnover) {
      context.setLineDash(turnover === "vanished" ? [3, 2] : []);
      context.strokeRect(x + 0.5, y + 0.5, width - 1, HEIGHT - 1);
    }
    const name = cell.thin ? `${cell.thin.length} thin frames` : nameAt(graph, cell.node);
    const label = fit(context, withoutSuffix(name), width - 2 * PADDING);
    context.fillText(label, x + PADDING, y + ROW_HEIGHT / 2);
    const badge = cell.thin ? "" : badgeOf(graph.profile, graph.tree.functionAt(cell.node));
    // In one profile's graph, the colour says the rest.
    if (label && (badge === "inlined" || (badge && graph.sides))) {
      const start = x + context.measureText(label).width + 3 * PADDING;
      drawBadge(context, badge, start, x + width - PADDING, y);
    }
  }
}

/**
 * Draws it from `start` on, if it ends by `end`.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} start
 * @param {number} end
 * @param {number} y
 */
function drawBadge(context, text, start, end, y) {
  if (end - start < NARROWEST_LABEL) return;
  context.save();
  context.font = BADGE_FONT;
  const width = context.measureText(text).width + 2 * PADDING;
  if (start + width <= end) {
    context.globalAlpha *= 0.75;
    context.fillText(text, start + PADDING, y + ROW_HEIGHT / 2);
    context.globalAlpha *= 0.15;
    context.beginPath();
    context.roundRect(start, y + 3, width, HEIGHT - 6, 6);
    context.fill();
  }
  context.restore();
}

/**
 * Diagonal stripes.
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 */
function hatch(context, color) {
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
