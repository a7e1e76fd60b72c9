// The box that follows the pointer.
import { byId } from "./dom.js";

const OFFSET = 14;
const MARGIN = 6;
const tooltip = byId("tooltip", HTMLElement);

/**
 * @param {MouseEvent} pointer
 * @param {(Node | string)[]} content
 */
export function showTooltip({ clientX, clientY }, content) {
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const x = Math.max(MARGIN, Math.min(clientX + OFFSET, innerWidth - width - MARGIN));
  const fitsBelow = clientY + OFFSET + height + MARGIN < innerHeight;
  const y = fitsBelow ? clientY + OFFSET : Math.max(MARGIN, clientY - OFFSET - height);
  tooltip.style.translate = `${x}px ${y}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
