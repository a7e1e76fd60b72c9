// One flame graph on the page: it scrolls, and follows the pointer and the arrow keys.
import { details } from "./describe.js";
import { blank, button, byId, make } from "./dom.js";
import { pointIn } from "./drag.js";
import { layOut, ROW_HEIGHT } from "./layout.js";
import { Looks } from "./looks.js";
import { isMenuOpen, openMenu } from "./menu.js";
import { Overview } from "./overview.js";
import { paint } from "./paint.js";
import { matchingNodes } from "./search.js";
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

/** A narrower frame has no room for the button of its menu. */
const ROOM_FOR_MENU = 90;
/** A match with fewer pixels is zoomed to. */
const WIDE_ENOUGH = 2;

const status = byId("status", HTMLElement);

export class Chart {
  #scroller;
  #zoomKey;
  #canvas = make("canvas", "");
  #menuButton = button("more", (event) => this.#openMenu(event), "⋯");
  #hoverBox = make("div", "hover", this.#menuButton);
  #cursorBox = make("div", "cursor");
  /** As high as all rows, while the canvas holds only those in view. */
  #sheet = make("div", "sheet", this.#canvas, this.#hoverBox, this.#cursorBox);
  /** @type {Scene | null} */
  #scene = null;
  /** @type {ReturnType<typeof layOut>} */
  #layout = { rows: [], zoomDepth: 0 };
  /** @type {Graph | undefined} Whose nodes the layout has. */
  #laidOut;
  /** @type {MouseEvent | null} */
  #pointer = null;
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
    Object.assign(this.#menuButton, { tabIndex: -1, ariaLabel: "Menu" });
    this.#sheet.addEventListener("contextmenu", (event) => this.#openMenu(event));
    this.#sheet.addEventListener("click", (event) => {
      const cell = this.#cellAt(event);
      if (!cell || event.target === this.#menuButton) return;
      this.#zoomTo(cell);
      this.#hover(event);
    });
    new ResizeObserver(() => this.#refresh()).observe(scroller);
  }

  /** @param {Scene | null} scene `null` hides it. */
  show(scene) {
    if (scene?.upwards !== this.#scene?.upwards) this.#scroller.scrollTop = 0;
    if (!scene) this.#hover(null);
    this.#scene = scene;
    this.#scroller.classList.toggle("upwards", scene?.upwards ?? false);
    this.#refresh();
  }

  /** The function under the pointer, or else under the keyboard's cursor or zoomed to. */
  pointedAt() {
    const hasFocus = this.#scroller === document.activeElement;
    const cell = this.#hovered ?? (hasFocus ? (this.#cursor ?? this.#zoomed()) : undefined);
    const name = this.#functionOf(cell);
    if (!cell || name === null) return null;
    const { left, top } = this.#sheet.getBoundingClientRect();
    const clientY = top + this.#topOf(cell.depth) + ROW_HEIGHT;
    return { name, clientX: left + cell.x + Math.min(cell.width / 2, ROOM_FOR_MENU), clientY };
  }

  /** Brings a match of the search into view, unless one is there already. */
  seek() {
    if (!this.#scene?.matches) return;
    const { graph, palette, matches } = this.#scene;
    const looks = this.#looks(graph, palette, matches);
    const drawn = this.#layout.rows.flatMap((row) =>
      row.filter((it) => !it.thin && looks.isMatch(it)),
    );
    const isInView = (/** @type {Cell} */ { depth }) => {
      const y = this.#topOf(depth) - this.#scrolled();
      return y >= 0 && y + ROW_HEIGHT <= this.#scroller.clientHeight;
    };
    if (drawn.some(isInView)) return;
    if (drawn.length > 0) this.#reveal(drawn.reduce((a, b) => (b.width > a.width ? b : a)));
    else this.#goTo(matchingNodes(graph, matches)[0]);
  }

  /** Puts the cursor on the next match, from the widest to the narrowest and round again. */
  nextMatch() {
    if (!this.#scene?.matches) return;
    const nodes = matchingNodes(this.#scene.graph, this.#scene.matches);
    const cell = this.#goTo(nodes[(nodes.indexOf(this.#cursor?.node ?? 0) + 1) % nodes.length]);
    if (cell) this.#moveCursor(cell);
  }

  /**
   * Scrolls to a node. If it is not drawn, zooms only as far as that takes.
   * @param {number | undefined} node
   */
  #goTo(node) {
    if (!this.#scene || node === undefined) return undefined;
    const { tree, width } = this.#scene.graph;
    if (!this.#cellOf(node)) {
      const widest = (width.total(node) * this.#scroller.clientWidth) / WIDE_ENOUGH;
      let zoom = node;
      while (zoom !== 0 && width.total(tree.parent(zoom)) <= widest) zoom = tree.parent(zoom);
      state.push({ [this.#zoomKey]: tree.address(zoom) });
    }
    const cell = this.#cellOf(node);
    this.#reveal(cell);
    return cell;
  }

  /** @param {number} node */
  #cellOf(node) {
    let depth = 0;
    for (let at = node; at !== 0; at = this.#scene?.graph.tree.parent(at) ?? 0) depth += 1;
    return this.#layout.rows[depth]?.find((it) => it.node === node && !it.thin);
  }

  /** @param {Cell | undefined} cell */
  #functionOf(cell) {
    if (!this.#scene || !cell || cell.thin) return null;
    const { tree, profile } = this.#scene.graph;
    return tree.functionAt(cell.node) === profile.rootName ? null : tree.functionAt(cell.node);
  }

  /** @param {MouseEvent} event */
  #openMenu(event) {
    const name = this.#functionOf(this.#cellAt(event));
    if (!this.#scene || name === null) return;
    event.preventDefault();
    this.#scroller.focus({ preventScroll: true });
    openMenu(this.#scene.graph.profile, name, event);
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
      const [cursor, wasZoomed, old] = [this.#cursor, this.#zoomed(), this.#laidOut?.tree];
      [this.#layout, this.#laidOut] = [layout, graph];
      this.#sheet.style.height = `${layout.rows.length * ROW_HEIGHT}px`;
      // A live update numbers the nodes anew.
      const node =
        cursor && old !== graph.tree
          ? graph.tree.find(old?.address(cursor.node) ?? null)
          : cursor?.node;
      this.#cursor = cursor && layout.rows[cursor.depth]?.find((it) => it.node === node);
      if (wasZoomed?.depth !== layout.zoomDepth) this.#reveal(this.#zoomed());
      this.#hover(this.#pointer);
    }
    if (this.#cursor && this.#scroller === document.activeElement) {
      status.replaceChildren(...details(graph, this.#cursor));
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
    if (event && cell && this.#scene && !isMenuOpen())
      showTooltip(event, details(this.#scene.graph, cell));
    else if (this.#hovered) hideTooltip();
    [this.#hovered, this.#pointer] = [cell, event];
    this.#menuButton.hidden = this.#functionOf(cell) === null || (cell?.width ?? 0) < ROOM_FOR_MENU;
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

  /** @param {Cell} cell */
  #moveCursor(cell) {
    this.#cursor = cell;
    this.#hover(null);
    this.#frame(this.#cursorBox, cell);
    this.#reveal(cell);
    if (this.#scene) status.replaceChildren(...details(this.#scene.graph, cell));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const zoomed = this.#zoomed();
    if (!this.#scene || !zoomed || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") {
      this.#hover(null);
      this.#zoomTo(this.#cursor ?? zoomed);
    } else if (event.key === "Backspace") {
      this.#hover(null);
      this.#zoomTo(this.#layout.rows[zoomed.depth - 1]?.[0] ?? zoomed);
    } else if (event.key.startsWith("Arrow")) {
      const from = this.#cursor ?? zoomed;
      this.#moveCursor(this.#neighbour(from, event.key) ?? from);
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
