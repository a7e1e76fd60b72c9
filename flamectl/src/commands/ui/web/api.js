// Questions to `flamectl ui`, and the shapes of its answers.

/**
 * @import {Packed, SourceText} from "viewer/data.js"
 *
 * @typedef {{start: string, end: string}} Range In RFC 3339.
 * @typedef {{service: string | null, label: string, rates: number[]}} Series
 * @typedef {{at: string, verdicts: string[]}} Event
 * @typedef {{at: string, service: string, what: string}} Mark
 * @typedef {{from: string, seconds: number, name: string}} Offset Of the host's time zone.
 *
 * @typedef {object} Finding
 * @property {number} id
 * @property {number | null} ends
 * @property {string} at
 * @property {boolean} lasting
 * @property {string} service
 * @property {string} resource
 * @property {string} text
 * @property {Range | null} before
 * @property {Range | null} after
 *
 * @typedef {object} History
 * @property {Range} range What is drawn.
 * @property {string} pinned What gives the same answer at any later time.
 * @property {boolean} isOpen Whether the range reaches the present.
 * @property {Offset[]} offsets
 * @property {Range[]} slices
 * @property {string} unit Of each series' `rates`.
 * @property {Series[]} series
 * @property {string[]} otherServices
 * @property {Range[]} gaps
 * @property {Event[]} events
 * @property {Mark[]} marks
 * @property {Finding[]} findings
 * @property {boolean} isWatched
 *
 * @typedef {object} Graph
 * @property {Packed} data
 * @property {string[]} ranges Pinned, as above.
 * @property {string | null} file
 * @property {string[]} filters
 * @property {string[]} address
 * @property {string[]} notes
 *
 * @typedef {object} Answers
 * @property {{source: string, isFile: boolean, filters: string[], roots: string[]}} start
 * @property {History} timeline
 * @property {Graph} graph
 * @property {Record<string, SourceText>} source
 */

const UNAVAILABLE = 503;

/** Why there is no answer. */
export class Failure {
  /**
   * @param {string} text
   * @param {boolean} isPassing Whether the same question may get one later.
   */
  constructor(text, isPassing) {
    this.text = text;
    this.isPassing = isPassing;
  }
}

/** @param {Record<string, string[]>} parameters */
export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([key, all]) => all.map((it) => [key, it]));
  return new URLSearchParams(pairs).toString();
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {string} query
 * @returns {Promise<Answers[Name] | Failure>}
 */
export function ask(name, query) {
  return request(`${name}?${query}`, (it) => it.json());
}

/**
 * @template Body
 * @param {string} url
 * @param {(response: Response) => Promise<Body>} read
 * @param {RequestInit} options
 */
export async function request(url, read, options = {}) {
  try {
    const response = await fetch(url, options);
    if (response.ok) return await read(response);
    return new Failure(await response.text(), response.status === UNAVAILABLE);
  } catch {
    return new Failure(
      "flamectl ui does not answer; if it has stopped, start it again and open the address that it prints",
      true,
    );
  }
}
