// Filters, which are the command line's flags: each is `name` or `name=value`.
import { byId, make } from "viewer/dom.js";
import { remembered, state } from "viewer/state.js";

/** The flags that the form offers, each with an example. */
const EXAMPLES = new Map([
  ["comm", "process name"],
  ["pid", "process id"],
  ["cgroup", "/system.slice"],
  ["container", "start of its id"],
  ["uid", "user id"],
  ["host", "host name"],
  ["label", "key=value"],
  ["focus", "regex of stacks to keep"],
  ["ignore", "regex of stacks to drop"],
  ["hide", "regex of frames to hide"],
  ["group-by", "pid, thread, cgroup, none"],
]);
/** A second one of these replaces the first. */
const SINGLE = ["focus", "ignore", "hide", "group-by"];

const nameMenu = byId("filter-name", HTMLSelectElement);
const valueField = byId("filter-value", HTMLInputElement);

/**
 * @param {string} name
 * @param {string} value
 */
export function addFilter(name, value) {
  const added = `${name}=${value}`;
  const isReplaced = (/** @type {string} */ it) =>
    it === added || (SINGLE.includes(name) && it.startsWith(`${name}=`));
  state.push({ filter: [...state.all("filter").filter((it) => !isReplaced(it)), added] });
}

export function showFilters() {
  showChips(JSON.stringify(state.all("filter")));
}

const showChips = remembered((/** @type {string} */ filtersInJson) => {
  /** @type {string[]} */
  const filters = JSON.parse(filtersInJson);
  const chips = filters.map((filter) => {
    const chip = make("button", "", "✕ ", filter.replace("=", ": "));
    chip.title = "Remove this filter";
    const others = filters.filter((it) => it !== filter);
    chip.addEventListener("click", () => state.push({ filter: others }));
    return chip;
  });
  byId("filters", HTMLElement).replaceChildren(...chips);
});

function showExample() {
  valueField.placeholder = EXAMPLES.get(nameMenu.value) ?? "";
}

nameMenu.append(...[...EXAMPLES.keys()].map((name) => new Option(name)));
nameMenu.addEventListener("change", showExample);
showExample();
byId("add-filter", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  addFilter(nameMenu.value, valueField.value);
  valueField.value = "";
});
