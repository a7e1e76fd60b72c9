// What is on the screen as the arguments of flamectl, from which a download is made too.
import { state } from "viewer/state.js";

/**
 * @import {Picture} from "viewer/host.js"
 * @import {Graph} from "./api.js"
 *
 * @typedef {object} Arguments
 * @property {string[]} ranges
 * @property {string[]} filters Each as `name` or `name=value`.
 * @property {string[]} picture Likewise.
 */

/** The viewer's choices that have no flag of their own. */
const STATE = {
  chart: ["zoom", "startup"],
  sandwich: ["callers", "callees"],
  table: ["view", "function"],
  all: ["search", "sort", "source", "time"],
};

/**
 * @param {Graph} graph
 * @param {Picture} picture
 * @returns {Arguments}
 */
export function argumentsOf(
  { ranges, file, filters },
  { view, reverse, isFolded, side, ...picture },
) {
  const keys = [...STATE[view === "sandwich" || view === "table" ? view : "chart"], ...STATE.all];
  const rest = new URLSearchParams(keys.flatMap((key) => state.all(key).map((it) => [key, it])));
  const flags = [
    (view === "icicle" || view === "left-heavy") && "inverted",
    view === "left-heavy" && "sort=weight",
    picture.function !== null && `sandwich=${picture.function}`,
    reverse && "reverse",
    isFolded && "fold-startup",
    rest.size > 0 && `state=${rest}`,
  ];
  return {
    ranges: side ? ranges.filter((_, at) => at === Number(side === "after")) : ranges,
    filters: file && side ? [...filters, `metric=${side}`] : filters,
    picture: flags.flatMap((it) => it || []),
  };
}

/**
 * @param {Graph} graph
 * @param {Arguments} all
 * @param {string[]} others Further flags.
 */
export function commandLine({ file, address }, { ranges, filters, picture }, others) {
  const sources = file ? [file] : ranges;
  const flags = [...filters, ...picture, ...others, ...address].map((flag) => {
    const [, name, value] = /^([^=]*)(?:=(.*))?$/s.exec(flag) ?? [];
    return value === undefined ? `--${name}` : `--${name}=${quoted(value)}`;
  });
  const verb = sources.length === 2 ? "diff" : "flamegraph";
  return ["flamectl", verb, ...sources.map(quoted), "-o flame.html", ...flags].join(" ");
}

/** @param {string} word */
function quoted(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
