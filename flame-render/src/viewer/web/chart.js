// One flame graph on the page: it scrolls, and follows the pointer and the arrow keys.
import { details } from "./describe.js";
import { blank, byId, make } from "./dom.js";
import { pointIn } from "./drag.js";
import { nameAt } from "./graph.js";
import { layOut, ROW_HEIGHT } from "./layout.js";
import { Looks } from "./looks.js";
import { Overview } from "./overview.js";
import { paint } from "./paint.js";
import { remembered, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * @import {Graph} from "./graph.js"
 * @import {Cell} from "./layout.js"
 * @import {Palette} from "./palette.js"
 *
 * @typedef {object} Scene
 * @property {Graph} graph
 * @property {boolean} upwards Whether the root is at the bottom.
 * @property {boolean} heavyFirst
 * @property {Palette} palette
 * @property {Uint8Array | null} matches
 */

const status = byId("status", HTMLElement);

export class Chart {
  #scroller;
  #zoomKey;
  #canvas = make("canvas", "");
  #hoverBox = make("div", "hover");
  #cursorBox = make("div", "cursor");
  /** As high as all rows, while the canvas holds only those in view. */
  #sheet = make("div", "sheet", this.#canvas, this.#hoverBox, this.#cursorBox);
  /** @type {Scene | null} */
  #scene = null;
  /** @type {ReturnType<typeof layOut>} */
  #layout = { rows: [], zoomDepth: 0 };
  /** @type {Cell | undefined} */
  #hovered;
  /** @type {Cell | undefined} */
  #cursor;
  overview = new Overview((share) => {
    const middle = this.#scrolled() + this.#scroller.clientHeight / 2;
    this.#scroller.scrollTop += share * this.#sheet.offsetHeight - middle;
  });
  #layOut = remembered(layOut);
  #looks = remembered(
    (/** @type {ConstructorParameters<typeof Looks>} */ ...all) => new Looks(...all),
  );

  /**
   * @param {string} id Of its element.
   * @param {string} zoomKey Under which the URL keeps its zoom.
   */
  constructor(id, zoomKey = id) {
    const scroller = byId(id, HTMLElement);
    this.#scroller = scroller;
    this.#zoomKey = zoomKey;
    scroller.tabIndex = 0;
    scroller.append(this.#sheet);
    scroller.addEventListener("scroll", () => this.#paint());
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    scroller.addEventListener("pointermove", (event) => this.#hover(event));
    scroller.addEventListener("pointerleave", () => this.#hover(null));
    this.#sheet.addEventListener("click", (event) => {
      const cell = this.#cellAt(event);
      if (!cell) return;
      this.#zoomTo(cell);
      this.#hover(event);
    });
    new ResizeObserver(() => this.#refresh()).observe(scroller);
  }

  /** @param {Scene | null} scene `null` hides it. */
  show(scene) {
    if (scene?.upwards !== this.#scene?.upwards) this.#scroller.scrollTop = 0;
    this.#scene = scene;
    this.#scroller.classList.toggle("upwards", scene?.upwards ?? false);
    this.#refresh();
  }

  /** The function under the pointer, or else under the keyboard's cursor or zoomed to. */
  pointedAt() {
    const hasFocus = this.#scroller === document.activeElement;
    const cell = this.#hovered ?? (hasFocus ? (this.#cursor ?? this.#zoomed()) : undefined);
    if (!this.#scene || !cell || cell.thin) return null;
    const { graph } = this.#scene;
    const isRoot = graph.tree.functionAt(cell.node) === graph.profile.rootName;
    return isRoot ? null : nameAt(graph, cell.node);
  }

  #refresh() {
    if (!this.#scene || this.#scroller.clientWidth === 0) return;
    const { graph, heavyFirst, upwards, palette, matches } = this.#scene;
    // By the whole tree and not by the layout, so that a zoom never changes the width.
    this.overview.element.hidden = graph.tree.levels * ROW_HEIGHT <= this.#scroller.clientHeight;
    const width = this.#scroller.clientWidth;
    const found = graph.tree.find(state.get(this.#zoomKey));
    const zoom = graph.width.total(found) > 0 ? found : 0;
    const layout = this.#layOut(graph, zoom, width, heavyFirst);
    if (layout !== this.#layout) {
      const [cursor, wasZoomed] = [this.#cursor, this.#zoomed()];
      this.#layout = layout;
      this.#sheet.style.height = `${layout.rows.length * ROW_HEIGHT}px`;
      this.#hover(null);
      this.#cursor = cursor && layout.rows[cursor.depth]?.find((it) => it.node === cursor.node);
      if (wasZoomed?.depth !== layout.zoomDepth) this.#reveal(this.#zoomed());
    }
    this.#frame(this.#cursorBox, this.#cursor);
    const rowsInAll = this.#sheet.offsetHeight / ROW_HEIGHT;
    this.overview.paint(layout.rows, rowsInAll, this.#looks(graph, palette, matches), upwards);
    this.#paint();
  }

  #paint() {
    if (!this.#scene) return;
    const { graph, palette, matches } = this.#scene;
    const { rows, zoomDepth } = this.#layout;
    const { clientWidth, clientHeight } = this.#scroller;
    const top = Math.round(this.#scrolled());
    const edges = [this.#depthAt(top), this.#depthAt(top + clientHeight)];
    const first = Math.max(0, Math.min(...edges));
    const inView = rows.slice(first, Math.max(...edges) + 1).map((cells, at) => ({
      cells,
      y: this.#topOf(first + at) - top,
      isAboveZoom: first + at < zoomDepth,
    }));
    this.overview.mark(top, clientHeight, this.#sheet.offsetHeight);
    const context = blank(this.#canvas, clientWidth, clientHeight);
    paint(context, graph, this.#looks(graph, palette, matches), inView);
  }

  /** How much of the sheet is above the view. */
  #scrolled() {
    return this.#scroller.getBoundingClientRect().top - this.#sheet.getBoundingClientRect().top;
  }

  /** @param {number} depth */
  #topOf(depth) {
    const offset = depth * ROW_HEIGHT;
    return this.#scene?.upwards ? this.#sheet.offsetHeight - ROW_HEIGHT - offset : offset;
  }

  /** @param {number} y */
  #depthAt(y) {
    return Math.floor((this.#scene?.upwards ? this.#sheet.offsetHeight - y : y) / ROW_HEIGHT);
  }

  #zoomed() {
    return this.#layout.rows[this.#layout.zoomDepth]?.[0];
  }

  /** @param {MouseEvent} event */
  #cellAt(event) {
    const { x, y } = pointIn(this.#sheet, event);
    return this.#layout.rows[this.#depthAt(y)]?.find((it) => x >= it.x && x < it.x + it.width);
  }

  /** @param {MouseEvent | null} event */
  #hover(event) {
    const cell = event ? this.#cellAt(event) : undefined;
    if (event && cell && this.#scene) showTooltip(event, details(this.#scene.graph, cell));
    else if (this.#hovered) hideTooltip();
    this.#hovered = cell;
    this.#frame(this.#hoverBox, cell);
    this.#sheet.style.cursor = cell ? "pointer" : "";
  }

  /**
   * @param {HTMLElement} box
   * @param {Cell | undefined} cell
   */
  #frame(box, cell) {
    box.hidden = !cell;
    if (!cell) return;
    box.style.translate = `${cell.x}px ${this.#topOf(cell.depth)}px`;
    box.style.width = `${cell.width}px`;
  }

  /**
   * Scrolls until a cell is in view, with a few of the rows around it.
   * @param {Cell | undefined} cell
   */
  #reveal(cell) {
    if (!cell) return;
    const { clientHeight } = this.#scroller;
    const margin = Math.min(4 * ROW_HEIGHT, clientHeight / 3);
    const y = this.#topOf(cell.depth) - this.#scrolled();
    const wanted = Math.max(margin, Math.min(y, clientHeight - ROW_HEIGHT - margin));
    this.#scroller.scrollTop += y - wanted;
  }

  /** @param {Cell} cell */
  #zoomTo({ node, thin }) {
    if (!this.#scene) return;
    const { tree, width } = this.#scene.graph;
    const widest = thin?.reduce((a, b) => (width.total(b) > width.total(a) ? b : a)) ?? node;
    const isOfZoomed = tree.parent(node) === this.#zoomed()?.node;
    state.push({ [this.#zoomKey]: tree.address(thin && !isOfZoomed ? tree.parent(node) : widest) });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const zoomed = this.#zoomed();
    if (!this.#scene || !zoomed || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") {
      this.#zoomTo(this.#cursor ?? zoomed);
    } else if (event.key === "Backspace") {
      this.#zoomTo(this.#layout.rows[zoomed.depth - 1]?.[0] ?? zoomed);
    } else if (event.key.startsWith("Arrow")) {
      const from = this.#cursor ?? zoomed;
      this.#cursor = this.#neighbour(from, event.key) ?? from;
      this.#hover(null);
      this.#frame(this.#cursorBox, this.#cursor);
      this.#reveal(this.#cursor);
      status.replaceChildren(...details(this.#scene.graph, this.#cursor));
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * The next frame to the side, the caller, or the widest callee.
   * @param {Cell} cell
   * @param {string} key
   */
  #neighbour({ node, depth, x }, key) {
    const tree = this.#scene?.graph.tree;
    const row = (/** @type {number} */ at) => this.#layout.rows[at]?.filter((it) => !it.thin) ?? [];
    if (key === "ArrowLeft") return row(depth).findLast((it) => it.x < x);
    if (key === "ArrowRight") return row(depth).find((it) => it.x > x);
    if ((key === "ArrowUp") !== this.#scene?.upwards) {
      return row(depth - 1).find((it) => it.node === tree?.parent(node));
    }
    const callees = row(depth + 1).filter((it) => tree?.parent(it.node) === node);
    return callees.sort((a, b) => b.width - a.width)[0];
  }
}
