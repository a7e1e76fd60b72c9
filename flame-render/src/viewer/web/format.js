// Numbers as text, with their units.

const NANOSECONDS = new Map(
  Object.entries({
    ns: 1,
    nanoseconds: 1,
    us: 1e3,
    µs: 1e3,
    microseconds: 1e3,
    ms: 1e6,
    milliseconds: 1e6,
    s: 1e9,
    seconds: 1e9,
  }),
);
const ROUNDED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/**
 * @param {number} value
 * @param {string} unit
 */
export function quantity(value, unit) {
  const nanoseconds = NANOSECONDS.get(unit);
  if (nanoseconds) return scaled(value * nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
  if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  if (unit === "share") return percent(value, 1);
  if (unit === "cores") return `${value.toFixed(value > 0 && value < 0.001 ? 5 : 3)} cores`;
  if (unit === "") return number(value);
  return `${number(value)} ${value === 1 && unit === "samples" ? "sample" : unit}`;
}

/**
 * A length of time, which from two minutes on is in its two largest units.
 * @param {number} nanoseconds
 */
export function duration(nanoseconds) {
  const seconds = Math.round(nanoseconds / 1e9);
  if (seconds < 120) return quantity(nanoseconds, "ns");
  const counts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60];
  const parts = ["d", "h", "min", "s"].map((unit, at) => `${Math.floor(counts[at] ?? 0)} ${unit}`);
  const first = counts.findIndex((it) => it >= 1);
  return parts
    .slice(first, first + 2)
    .filter((it) => !it.startsWith("0"))
    .join(" ");
}

/**
 * @param {number} delta
 * @param {string} unit
 */
export function signed(delta, unit) {
  return `${delta < 0 ? "−" : "+"}${quantity(Math.abs(delta), unit)}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole > 0 ? (100 * part) / whole : 0;
  return share > 0 && share < 0.005 ? "<0.01%" : `${share.toFixed(2)}%`;
}

/** @param {number} value */
export function number(value) {
  return (value < 1 ? SMALL : ROUNDED).format(value);
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let [rest, unit] = [value, 0];
  for (; rest >= step && unit + 1 < units.length; unit++) rest /= step;
  return `${number(rest)} ${units[unit]}`;
}
