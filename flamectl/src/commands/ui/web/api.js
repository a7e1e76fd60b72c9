// Questions to `flamectl ui`, and the shapes of its answers.

/**
 * @import {Packed} from "viewer/data.js"
 *
 * @typedef {{start: string, end: string}} Range In RFC 3339.
 * @typedef {{comm: string | null, label: string, cores: number[]}} Series
 * @typedef {{at: string, shifts: {name: string, delta: number}[]}} Event
 *
 * @typedef {object} History
 * @property {Range} range
 * @property {boolean} isOpen Whether the range reaches the present.
 * @property {Range[]} slices
 * @property {string} unit Of each series' `cores`, which in the history of waits are threads.
 * @property {Series[]} series
 * @property {Range[]} gaps
 * @property {Event[]} events
 *
 * @typedef {object} Answers
 * @property {{source: string, isFile: boolean, filters: string[]}} start
 * @property {History} timeline
 * @property {{data: Packed, command: string, resolved: Range[], notes: string[]}} graph
 */

/**
 * @param {string[]} ranges
 * @param {string[]} filters
 */
export function queryOf(ranges, filters) {
  const pairs = [...ranges.map((it) => ["range", it]), ...filters.map((it) => ["filter", it])];
  return new URLSearchParams(pairs).toString();
}

/**
 * The answer, or in its place a sentence that says what went wrong.
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {string} query
 * @returns {Promise<Answers[Name] | string>}
 */
export async function ask(name, query) {
  try {
    const response = await fetch(`${name}?${query}`);
    return await (response.ok ? response.json() : response.text());
  } catch {
    return "flamectl ui has stopped; start it again, and open the address that it prints";
  }
}
