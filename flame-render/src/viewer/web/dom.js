// Finding and making elements. Text only ever becomes text nodes.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {(event: MouseEvent) => void} action
 * @param {(Node | string)[]} children
 */
export function button(className, action, ...children) {
  const element = make("button", className, ...children);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/**
 * Replaces an element's children. The keyboard goes on to the successor of the one that had it,
 * which has the same `data-key` or text.
 * @param {HTMLElement} container
 * @param {(Node | string)[]} children
 */
export function refill(container, children) {
  const keyOf = (/** @type {HTMLElement} */ it) => it.dataset.key ?? it.textContent;
  const controls = () => [...container.querySelectorAll("button")];
  const focused = controls().find((it) => it === document.activeElement);
  container.replaceChildren(...children);
  if (!focused) return;
  controls()
    .find((it) => keyOf(it) === keyOf(focused))
    ?.focus({ preventScroll: true });
}

/**
 * A square of colour, as in a legend.
 * @param {string} color
 */
export function swatch(color, className = "") {
  const square = make("i", `swatch ${className}`);
  square.style.backgroundColor = color;
  return square;
}

/**
 * Empties a canvas and gives it a size in CSS pixels, which are also the unit to draw in.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blank(canvas, width, height) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("the browser cannot draw on a canvas");
  const [columns, rows] = [width * devicePixelRatio, height * devicePixelRatio].map(Math.round);
  if (canvas.width !== columns || canvas.height !== rows) {
    Object.assign(canvas, { width: columns, height: rows });
  }
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}
