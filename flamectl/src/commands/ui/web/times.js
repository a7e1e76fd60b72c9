// Moments and spans, in milliseconds since the epoch, and as text in the host's time zone, in
// which typed times are read too.

/**
 * @import {Offset, Range} from "./api.js"
 * @typedef {{start: number, end: number}} Span
 */

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const STEPS = [1, 2, 5, 10, 15, 30]
  .flatMap((count) => [count * 1000, count * MINUTE])
  .concat([1, 2, 3, 6, 12].map((hours) => hours * 60 * MINUTE))
  .sort((a, b) => a - b);

/** @type {Offset[]} */
let offsets = [];

/** @param {Offset[]} zone In order of time. */
export function useZone(zone) {
  offsets = zone;
}

/**
 * Such as `CET`.
 * @param {number} moment
 */
export function zoneName(moment) {
  return offsetAt(moment)?.name ?? "UTC";
}

/** @param {Range} range */
export function spanOf({ start, end }) {
  return { start: Date.parse(start), end: Date.parse(end) };
}

/**
 * A span as the command line takes it, in whole seconds.
 * @param {Span} span
 */
export function rangeText({ start, end }) {
  const first = Math.round(start / 1000) * 1000;
  return `${rfc3339(first)}..${rfc3339(Math.max(first + 1000, Math.round(end / 1000) * 1000))}`;
}

/**
 * The span of what `rangeText` wrote. Other ranges are for the server to resolve.
 * @param {string} text
 */
export function parseRange(text) {
  const [, start, end] = /^(\S+T\S+)\.\.(\S+T\S+)$/.exec(text) ?? [];
  const span = start && end ? spanOf({ start, end }) : null;
  return span && span.start < span.end ? span : null;
}

/** @param {number} moment */
export function dateAndTime(moment) {
  return `${local(moment).replace("T", " ")} ${zoneName(moment)}`;
}

/**
 * Round moments within a span, at least `spacing` apart, with their labels.
 * @param {Span} span
 * @param {number} spacing
 */
export function ticks({ start, end }, spacing) {
  const step = STEPS.find((it) => it >= spacing) ?? Math.ceil(spacing / DAY) * DAY;
  const found = [];
  for (let wall = Math.ceil((start + offset(start)) / step) * step; ; wall += step) {
    const at = wall - offset(wall - offset(start));
    if (!(at <= end)) return found;
    const text = local(at);
    const label = wall % DAY === 0 ? text.slice(5, 10) : text.slice(11, step < MINUTE ? 19 : 16);
    found.push({ at, label });
  }
}

/** @param {number} moment */
function offset(moment) {
  return 1000 * (offsetAt(moment)?.seconds ?? 0);
}

/** @param {number} moment */
function offsetAt(moment) {
  return offsets.findLast((it) => Date.parse(it.from) <= moment) ?? offsets[0];
}

/** @param {number} moment */
function local(moment) {
  return new Date(moment + offset(moment)).toISOString().slice(0, 19);
}

/** @param {number} moment */
function rfc3339(moment) {
  const ahead = offset(moment);
  const hours = new Date(Math.abs(ahead)).toISOString().slice(11, 16);
  return local(moment) + (ahead === 0 ? "Z" : `${ahead < 0 ? "-" : "+"}${hours}`);
}
