// The sortable table of functions. Choosing a row opens its sandwich.
import { button, byId, make, refill, swatch } from "./dom.js";
import { functionsOf } from "./functions.js";
import { packageEnds } from "./labels.js";
import { colorOf } from "./looks.js";
import { openMenu, openSandwich, openSource } from "./menu.js";
import { badgeOf, withoutSuffix } from "./names.js";
import { remembered, state } from "./state.js";

/**
 * @import {Profile} from "./data.js"
 * @import {Column} from "./functions.js"
 * @import {Graph} from "./graph.js"
 * @import {Palette} from "./palette.js"
 */

/** Rows are added so many at a time, as the end comes near. */
const BATCH = 100;
const MOST_KEPT = 1000;
const BY_NAME = "name";
/** Before the key of a column whose order is turned round. */
const TURNED = "-";

export class Table {
  #scroller = byId("table", HTMLElement);
  #head = make("tr", "");
  #body = make("tbody", "");
  /** @type {number[]} */
  #order = [];
  /** @type {(name: number) => HTMLElement} */
  #rowOf = () => make("tr", "");
  #chosen = -1;
  /** @type {string[]} */
  #names = [];
  #functions = remembered(functionsOf);

  constructor() {
    const scroller = this.#scroller;
    scroller.tabIndex = 0;
    scroller.append(make("table", "", make("thead", "", this.#head), this.#body));
    scroller.addEventListener("scroll", () => {
      if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) this.#addRows();
    });
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /**
   * Returns the chosen function: that of the URL if it has a row, or else the first row's; -1 without rows.
   * @param {Graph} graph
   * @param {Palette} palette
   * @param {Uint8Array | null} matches
   */
  show(graph, palette, matches) {
    this.#fill(graph, palette, matches, state.get("sort"));
    const wanted = state.get("function") ?? graph.profile.function;
    this.#names = graph.profile.names;
    const named = this.#order.find((it) => this.#names[it] === wanted);
    this.#chosen = named ?? this.#order[0] ?? -1;
    for (const [at, row] of [...this.#body.rows].entries()) this.#mark(row, at);
    return this.#chosen;
  }

  #fill = remembered(
    /** @type {(graph: Graph, palette: Palette, matches: Uint8Array | null, sort: string | null) => void} */
    (graph, palette, matches, sort) => {
      const { names, columns } = this.#functions(graph);
      const isTurned = sort?.startsWith(TURNED) ?? false;
      const key = sort?.slice(Number(isTurned)) ?? columns[0]?.key;
      const value = columns.find((it) => it.key === key)?.value;
      this.#order = names.filter((name) => !matches || matches[name]);
      if (value) this.#order.sort((a, b) => value(b) - value(a));
      if (isTurned) this.#order.reverse();

      const headings = [...columns, { key: BY_NAME, heading: "Function", isMinor: false }];
      refill(
        this.#head,
        headings.map((it) => heading(it, it.key === key, isTurned)),
      );
      const largest = columns.map((it) =>
        it.share ? graph.whole : names.reduce((a, name) => Math.max(a, it.value(name)), 0),
      );
      this.#rowOf = (name) => {
        const text = graph.profile.names[name] ?? "";
        const label = make("td", "name", nameParts(graph.profile, name, palette));
        label.title = withoutSuffix(text);
        const row = make("tr", "", ...columns.map((it, at) => cell(it, name, largest[at])), label);
        row.addEventListener("click", ({ target }) => {
          if (!(target instanceof HTMLButtonElement)) openSandwich(text);
        });
        row.addEventListener("contextmenu", (event) => {
          event.preventDefault();
          openMenu(graph.profile, name, event);
        });
        return row;
      };
      // As many as before, so that a live update leaves it scrolled where it was.
      const count = Math.max(BATCH, Math.min(this.#body.rows.length, MOST_KEPT));
      refill(this.#body, this.#order.slice(0, count).map(this.#rowOf));
    },
  );

  /** The function of the chosen row, while the table has the keyboard. */
  pointedAt() {
    const box = this.#body.querySelector("[aria-current]")?.getBoundingClientRect();
    if (!box || this.#scroller !== document.activeElement) return null;
    return { name: this.#chosen, clientX: box.left + box.width / 2, clientY: box.bottom };
  }

  #addRows() {
    const shown = this.#body.rows.length;
    for (const [at, name] of this.#order.slice(shown, shown + BATCH).entries()) {
      this.#mark(this.#body.appendChild(this.#rowOf(name)), shown + at);
    }
  }

  /**
   * @param {HTMLElement} row
   * @param {number} at
   */
  #mark(row, at) {
    row.ariaCurrent = this.#order[at] === this.#chosen ? "true" : null;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1, Enter: 0 }[event.key];
    if (step === undefined || event.target !== this.#scroller) return;
    event.preventDefault();
    const at = Math.max(0, this.#order.indexOf(this.#chosen) + step);
    const [row, name] = [this.#body.rows[at], this.#names[this.#order[at] ?? -1]];
    if (!row || !name) return;
    if (step === 0) openSandwich(name);
    else state.replace({ function: name, callers: null, callees: null });
    row.scrollIntoView({ block: "nearest" });
  }
}

/**
 * A name whose packages are faint, and give way first where the column is narrow.
 * @param {Profile} profile
 * @param {number} name
 * @param {Palette} palette
 */
function nameParts(profile, name, palette) {
  const whole = profile.names[name] ?? "";
  const text = withoutSuffix(whole);
  const cut = packageEnds(text).at(-1) ?? 0;
  const parts = [make("small", "", text.slice(0, cut)), make("span", "", text.slice(cut))];
  const element = make("div", "", swatch(colorOf(profile, name, palette)), ...parts);
  const badge = badgeOf(profile, name);
  if (badge) element.append(" ", make("em", "badge", badge));
  if (profile.namesWithLines.has(name)) {
    const link = button("link to-source", () => openSource(whole));
    Object.assign(link, { ariaLabel: `Source of ${text}`, tabIndex: -1 }).dataset.key = whole;
    element.append(link);
  }
  return element;
}

/**
 * @param {Pick<Column, "key" | "heading" | "isMinor">} column
 * @param {boolean} sorts
 * @param {boolean} isTurned
 */
function heading({ key, heading, isMinor }, sorts, isTurned) {
  const sort = sorts && !isTurned ? TURNED + key : key;
  const sorter = button("", () => state.replace({ sort }), heading);
  sorter.dataset.key = key;
  const element = make("th", key === BY_NAME ? "name" : isMinor ? "minor" : "", sorter);
  if (sorts) element.ariaSort = (key === BY_NAME) === isTurned ? "descending" : "ascending";
  return element;
}

/**
 * @param {Column} column
 * @param {number} name
 * @param {number} largest The value whose bar fills the cell.
 */
function cell({ value, text, share, tone, isMinor }, name, largest = 0) {
  const element = make("td", isMinor ? "minor" : `bar ${tone?.(name) ?? ""}`);
  element.append(make("span", share ? "minor" : "", text(name)));
  if (share) element.append(" ", make("span", "share", share(name)));
  element.style.setProperty("--bar", `${largest && (100 * value(name)) / largest}%`);
  return element;
}
