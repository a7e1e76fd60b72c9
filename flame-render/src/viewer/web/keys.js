// The keys that work anywhere on the page. The charts and the table have their own arrow keys.
import { byId } from "./dom.js";
import { openMenu, openSandwich, openSource } from "./menu.js";
import { VIEWS } from "./stage.js";
import { state } from "./state.js";

/** @import {Stage} from "./stage.js" */

/** @param {Stage} stage */
export function listenToKeys(stage) {
  const search = byId("search", HTMLInputElement);
  const metric = byId("metric", HTMLSelectElement);
  const help = byId("help", HTMLDialogElement);
  const press = (/** @type {string} */ id) => () => byId(id, HTMLElement).click();
  const onFunction = (/** @type {(name: string) => void} */ action) => () => {
    const found = stage.pointedAt();
    if (found && found.name !== found.profile.startUpName)
      action(found.profile.names[found.name] ?? "");
    stage.focus();
  };
  const showMenu = () => {
    const found = stage.pointedAt();
    if (found) openMenu(found.profile, found.name, found);
  };

  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => {
      search.focus();
      search.select();
    },
    "?": press("open-help"),
    r: press("reverse"),
    t: press("theme"),
    u: press("startup"),
    n: () => {
      stage.focus();
      stage.nextMatch();
    },
    Escape: () => {
      if (state.get("search")) state.replace({ search: null });
      else if (state.get("source")) state.push({ source: null });
      else press("reset")();
    },
    m: () => {
      metric.selectedIndex = (metric.selectedIndex + 1) % metric.length;
      metric.dispatchEvent(new Event("change"));
    },
    s: onFunction(openSandwich),
    l: onFunction(openSource),
    ".": showMenu,
    ContextMenu: showMenu,
    ...Object.fromEntries(VIEWS.map((view, at) => [at + 1, press(`view-${view}`)])),
  };

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (help.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target === search && (key === "Enter" || key === "Escape")) {
      if (key === "Escape") state.replace({ search: null });
      stage.focus();
      if (key === "Enter") stage.nextMatch();
      event.preventDefault();
    }
    const isTyping = target instanceof HTMLInputElement && target.type !== "checkbox";
    if (isTyping || target instanceof HTMLSelectElement || !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    actions[key]?.();
  });
}
