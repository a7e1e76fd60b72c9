// Dragging with a mouse, a pen or a finger.

/**
 * @typedef {{x: number, y: number}} Point From the element's top left corner.
 *
 * @typedef {object} Gestures
 * @property {(from: Point, to: Point) => void} move
 * @property {(from: Point, to: Point) => void} drop
 * @property {(at: Point) => void} click
 * @property {() => void} [cancel]
 */

/** A shorter way is a click by an unsteady hand. */
const SHORTEST = 4;

/**
 * @param {HTMLElement} element
 * @param {Gestures} gestures
 */
export function onDrag(element, gestures) {
  /** @type {Point | null} */
  let from = null;
  let isDragging = false;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [from, isDragging] = [pointIn(element, event), false];
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    if (!from) return;
    const to = pointIn(element, event);
    isDragging ||= Math.hypot(to.x - from.x, to.y - from.y) >= SHORTEST;
    if (isDragging) gestures.move(from, to);
  });
  element.addEventListener("pointerup", (event) => {
    if (from && isDragging) gestures.drop(from, pointIn(element, event));
    else if (from) gestures.click(from);
    from = null;
  });
  element.addEventListener("pointercancel", () => {
    from = null;
    gestures.cancel?.();
  });
}

/**
 * @param {HTMLElement} element
 * @param {MouseEvent} event
 */
export function pointIn(element, event) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
