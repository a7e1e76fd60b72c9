// The hashes from which a frame's address is made. The SVG's script has them too.

/** @param {string} text */
export function hashOf(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = mix(hash, text.charCodeAt(at));
  return hash;
}

/**
 * @param {number} callers The same of the path to the caller, which for the root is 0.
 * @param {number} name The hash of the name.
 */
export function pathHash(callers, name) {
  return mix(callers + 1, name);
}

/**
 * @param {number} hash
 * @param {number} value
 */
export function mix(hash, value) {
  return Math.imul(((hash << 7) | (hash >>> 25)) ^ value, 0x9e3779b1) >>> 0;
}
