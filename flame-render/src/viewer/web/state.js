// All that a user has chosen lives after the URL's `#`, so links, reloads and Back keep it.

/** @typedef {Record<string, string | string[] | null>} Changes */

/** @type {(() => void)[]} */
const watchers = [];
let parameters = new URLSearchParams(location.hash.slice(1));

export const state = {
  /** @param {string} key */
  get: (key) => parameters.get(key),

  /** @param {string} key */
  all: (key) => parameters.getAll(key),

  /**
   * Makes changes that Back undoes.
   * @param {Changes} changes
   */
  push: (changes) => change(changes, "pushState"),

  /** @param {Changes} changes */
  replace: (changes) => change(changes, "replaceState"),

  /** @param {() => void} watcher */
  watch(watcher) {
    watchers.push(watcher);
  },

  announce() {
    for (const watcher of watchers) watcher();
  },
};

addEventListener("popstate", () => {
  parameters = new URLSearchParams(location.hash.slice(1));
  state.announce();
});

/**
 * @param {Changes} changes
 * @param {"pushState" | "replaceState"} method
 */
function change(changes, method) {
  const before = parameters.toString();
  for (const [key, values] of Object.entries(changes)) {
    if (`${parameters.getAll(key)}` === `${values ?? ""}`) continue;
    parameters.delete(key);
    for (const value of [values ?? []].flat()) if (value) parameters.append(key, value);
  }
  if (parameters.toString() === before) return;
  history[method](null, "", `#${parameters}`);
  state.announce();
}

/**
 * `compute`, run again only when its arguments differ from the last ones.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...all: Arguments) => Result} compute
 * @returns {(...all: Arguments) => Result}
 */
export function remembered(compute) {
  /** @type {{all: Arguments, result: Result} | undefined} */
  let last;
  return (...all) => {
    if (!last || last.all.some((it, at) => it !== all[at])) last = { all, result: compute(...all) };
    return last.result;
  };
}
