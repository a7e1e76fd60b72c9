// Spreading one frame over the whole width. The halves of a sandwich zoom each by itself.
import { set, svg, svgElement } from "./dom.js";
import { frames, root } from "./frames.js";
import { fitName } from "./labels.js";

/** @typedef {import("./frames.js").Frame} Frame */

export const margin = Number(svg.dataset.margin);
const inset = Number(svg.dataset.inset);
const thin = Number(svg.dataset.thin);
const zoomed = { callees: root, callers: root };

export function pictureWidth() {
  return Number(svg.getAttribute("width"));
}

/**
 * The frame that fills the width in the half of `frame`.
 * @param {Frame} frame
 */
export function zoomedAround(frame) {
  return frame.level < 0 ? zoomed.callers : zoomed.callees;
}

/** @param {Frame} target */
export function zoom(target) {
  if (target.level >= 0) zoomed.callees = target;
  if (target.level <= 0) zoomed.callers = target;
  redraw();
}

export function redraw() {
  const across = pictureWidth() - 2 * margin;
  const passed = new Set();
  for (const target of Object.values(zoomed)) {
    for (let frame = target.parent; frame; frame = frame.parent) passed.add(frame);
  }
  const inside = new Set();
  for (const frame of frames) {
    const target = zoomedAround(frame);
    if (passed.has(frame)) {
      place(frame, margin, across);
    } else if (target === root || frame === target || inside.has(frame.parent)) {
      // With --total, the root is narrower than the whole.
      const scale = target === root ? across : across / target.share;
      inside.add(frame);
      place(frame, margin + (frame.start - target.start) * scale, frame.share * scale);
    }
    frame.group.classList.toggle("caller", passed.has(frame));
    frame.group.classList.toggle("outside", !passed.has(frame) && !inside.has(frame));
  }
}

/**
 * @param {Frame} frame
 * @param {number} x
 * @param {number} pixels
 */
function place(frame, x, pixels) {
  frame.box.setAttribute("x", x.toFixed(2));
  frame.box.setAttribute("width", (pixels - Math.min(1, pixels / 4)).toFixed(2));
  if (frame.box.hasAttribute("class")) frame.box.classList.toggle("thin", pixels < thin);
  const { baseline } = svg.dataset;
  const text = baseline && pixels > thin ? fitName(frame.name, pixels - 2 * inset) : "";
  if (text && !frame.label) {
    frame.label = frame.group.appendChild(svgElement("text"));
    set(frame.label, { y: Number(frame.box.getAttribute("y")) + Number(baseline) });
  }
  if (frame.label) {
    set(frame.label, { x: x + inset });
    frame.label.textContent = text;
  }
}
