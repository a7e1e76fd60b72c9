// A search: a regex, or a name as it was pasted. It is read as `--focus` is, and so in the SVG.

/** Names that as a regex would match nearly all others: `[libc.so.6+0x1a0]`, `operator|`. */
const ONLY_A_NAME =
  /^\[[\w .+:/<>@-]*([a-z]{3}|\+0x)[\w .+:/<>@-]*\](_\[[kji]\])?$|operator\|\|?$/i;

/**
 * Case counts once there is a capital, unless that is an escape such as \S.
 * @param {string} text
 * @returns {{test: (name: string) => boolean, error: string | null}} With why it is no regex.
 */
export function patternOf(text) {
  const hasCase = /\p{Lu}/u.test(text.replace(/\\./g, ""));
  const pasted = text.trim() || text;
  const holds = (/** @type {string} */ name) =>
    (hasCase ? name : name.toLowerCase()).includes(pasted);
  if (ONLY_A_NAME.test(pasted)) return { test: holds, error: null };
  try {
    const regex = new RegExp(text, hasCase ? "" : "i");
    return { test: (name) => regex.test(name) || holds(name), error: null };
  } catch (error) {
    return { test: holds, error: `${error}`.split(": ").at(-1) ?? "" };
  }
}
