// The document that svg.rs writes, and ways to add to it.

export const svg = required(document.querySelector("svg"));

/**
 * @template T
 * @param {T | null | undefined} value
 * @returns {T}
 */
export function required(value) {
  if (value === null || value === undefined) throw new Error("the picture lacks an element");
  return value;
}

/**
 * @param {Element} element
 * @param {Record<string, string | number>} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 */
export function htmlElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  set(element, attributes);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @param {string} tag */
export function svgElement(tag) {
  return document.createElementNS("http://www.w3.org/2000/svg", tag);
}
