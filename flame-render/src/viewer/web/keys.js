// The keys that work anywhere on the page. The charts and the table have their own arrow keys.
import { byId } from "./dom.js";
import { VIEWS } from "./stage.js";
import { state } from "./state.js";
import { openSandwich } from "./table.js";

/** @import {Stage} from "./stage.js" */

/** @param {Stage} stage */
export function listenToKeys(stage) {
  const search = byId("search", HTMLInputElement);
  const metric = byId("metric", HTMLSelectElement);
  const help = byId("help", HTMLDialogElement);
  const press = (/** @type {string} */ id) => () => byId(id, HTMLElement).click();

  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => {
      search.focus();
      search.select();
    },
    "?": press("open-help"),
    r: press("reverse"),
    t: press("theme"),
    Escape: () => (state.get("search") ? state.replace({ search: null }) : press("reset")()),
    m: () => {
      metric.selectedIndex = (metric.selectedIndex + 1) % metric.length;
      metric.dispatchEvent(new Event("change"));
    },
    s: () => {
      const name = stage.pointedAt();
      if (name) openSandwich(name);
      stage.focus();
    },
    ...Object.fromEntries(VIEWS.map((view, at) => [at + 1, press(`view-${view}`)])),
  };

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (help.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target === search && (key === "Enter" || key === "Escape")) {
      if (key === "Escape") state.replace({ search: null });
      stage.focus();
      event.preventDefault();
    }
    const isTyping = target instanceof HTMLInputElement && target.type !== "checkbox";
    if (isTyping || target instanceof HTMLSelectElement || !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    actions[key]?.();
  });
}
