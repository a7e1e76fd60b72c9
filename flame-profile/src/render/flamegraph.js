// Zoom, search and hover details for the document that svg.rs writes.
(() => {
  /**
   * @typedef {object} Frame
   * @property {Element} group
   * @property {Element} box
   * @property {Element | null} label
   * @property {string} name
   * @property {string} facts
   * @property {Frame | undefined} parent
   * @property {number} start A fraction of the whole, as is `share`.
   * @property {number} share
   */

  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const HINT = "Click a frame to zoom, press / to search and Esc to reset.";
  const CONTROLS_WIDTH = 460;
  const NARROWEST_FLUID = 600;

  const svg = required(document.querySelector("svg"));
  const margin = Number(svg.dataset.margin);
  const inset = Number(svg.dataset.inset);
  const advance = Number(svg.dataset.advance);
  const height = Number(svg.getAttribute("height"));
  let width = Number(svg.getAttribute("width"));

  const frames = readFrames();
  const root = frames.values().next().value;
  if (!root) return;
  let zoomed = root;

  const details = required(svg.querySelector("#details"));
  const panel = document.createElementNS(SVG, "foreignObject");
  const matched = html("span", { id: "matched", role: "status" });
  const search = /** @type {HTMLInputElement} */ (
    html("input", { id: "search", placeholder: "Search (regex)", "aria-label": "Search" })
  );
  const resetButton = html("button", { id: "reset" });

  /**
   * @template T
   * @param {T | null | undefined} value
   * @returns {T}
   */
  function required(value) {
    if (value === null || value === undefined) throw new Error("the picture lacks an element");
    return value;
  }

  /**
   * @param {Element} element
   * @param {Record<string, string | number>} attributes
   */
  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) {
      element.setAttribute(name, String(value));
    }
  }

  /**
   * @param {string} tag
   * @param {Record<string, string>} attributes
   */
  function html(tag, attributes) {
    const element = document.createElementNS(HTML, tag);
    set(element, attributes);
    return element;
  }

  /** @returns {Map<Element | null, Frame>} By group, parents first. */
  function readFrames() {
    const found = new Map();
    /** @type {Frame[]} */
    const latestAtDepth = [];
    for (const group of svg.querySelectorAll("[data-cell]")) {
      const cell = required(group.getAttribute("data-cell"));
      const [depth = 0, start = 0, share = 0] = cell.split(" ").map(Number);
      const title = group.querySelector("title")?.textContent ?? "";
      const nameEnd = title.lastIndexOf(" (");
      const frame = {
        group,
        box: required(group.querySelector("rect")),
        label: group.querySelector("text"),
        name: title.slice(0, nameEnd),
        facts: title.slice(nameEnd),
        parent: latestAtDepth[depth - 1],
        start,
        share,
      };
      latestAtDepth[depth] = frame;
      found.set(group, frame);
    }
    return found;
  }

  /**
   * As much of `text` as fits, with an ellipsis where it is cut.
   * @param {string} text
   * @param {number} pixels
   */
  function fit(text, pixels) {
    const columns = Math.floor(pixels / advance);
    let used = 0;
    let kept = "";
    for (const character of text) {
      // East Asian scripts and emoji take two columns.
      used += /[\u1100-\u115f\u2e80-\u{10ffff}]/u.test(character) ? 2 : 1;
      if (used > columns) return columns < 3 ? "" : `${kept}…`;
      if (used < columns) kept += character;
    }
    return text;
  }

  /**
   * Like `fit`, but gives up a name's leading packages first, as its end says the most.
   * @param {string} name
   * @param {number} pixels
   */
  function fitName(name, pixels) {
    const whole = fit(name, pixels);
    if (whole === name || whole === "") return whole;
    const [path = ""] = name.split(/[<([{ ]/, 1);
    let rest = name;
    for (const separator of path.matchAll(/\/|::/g)) {
      rest = name.slice(separator.index + separator[0].length);
      if (fit(`…${rest}`, pixels) === `…${rest}`) return `…${rest}`;
    }
    return fit(rest, pixels);
  }

  /**
   * @param {Frame} frame
   * @param {number} start A fraction of the picture, as is `share`.
   * @param {number} share
   */
  function place(frame, start, share) {
    const across = width - 2 * margin;
    const x = margin + start * across;
    const pixels = share * across;
    set(frame.box, { x, width: pixels - Math.min(1, pixels / 4) });
    const text = fitName(frame.name, pixels - 2 * inset);
    if (text && !frame.label) {
      frame.label = frame.group.appendChild(document.createElementNS(SVG, "text"));
      set(frame.label, { y: Number(frame.box.getAttribute("y")) + 12 });
    }
    if (frame.label) {
      set(frame.label, { x: x + inset });
      frame.label.textContent = text;
    }
  }

  /** @param {Frame} target */
  function zoom(target) {
    zoomed = target;
    const callers = new Set();
    for (let caller = target.parent; caller; caller = caller.parent) callers.add(caller);
    const inside = new Set();
    for (const frame of frames.values()) {
      if (frame === target || inside.has(frame.parent)) {
        inside.add(frame);
        place(frame, (frame.start - target.start) / target.share, frame.share / target.share);
      } else if (callers.has(frame)) {
        place(frame, 0, 1);
      }
      frame.group.classList.toggle("caller", callers.has(frame));
      frame.group.classList.toggle("outside", !callers.has(frame) && !inside.has(frame));
    }
  }

  function highlight() {
    let pattern;
    matched.textContent = "";
    try {
      // A capital letter makes case count.
      const flags = /\p{Lu}/u.test(search.value) ? "" : "i";
      if (search.value) pattern = new RegExp(search.value, flags);
    } catch {
      matched.textContent = "Not a valid regex";
    }
    // A match under another match is already part of the share.
    const covered = new Set();
    let share = 0;
    for (const frame of frames.values()) {
      const matches = frame !== root && pattern?.test(frame.name) === true;
      frame.group.classList.toggle("match", matches);
      if (matches && !covered.has(frame.parent)) share += frame.share;
      if (matches || covered.has(frame.parent)) covered.add(frame);
    }
    svg.classList.toggle("searching", pattern !== undefined);
    if (pattern) matched.textContent = `Matched ${(100 * share).toFixed(2)}%`;
  }

  function reset() {
    search.value = "";
    search.blur();
    highlight();
    zoom(required(root));
  }

  /** @param {Frame | undefined} frame */
  function describe(frame) {
    details.classList.toggle("hint", !frame);
    const room = width - 2 * margin - (frame?.facts.length ?? 0) * advance;
    details.textContent = frame ? fit(frame.name, room) + frame.facts : HINT;
  }

  /** @param {Event} event */
  function frameAt({ target }) {
    return target instanceof Element ? frames.get(target.closest("[data-cell]")) : undefined;
  }

  /** Keeps the header and the footer in sight while a tall picture scrolls. */
  function pinBars() {
    const { top, bottom, height: shown } = svg.getBoundingClientRect();
    const scale = shown ? height / shown : 1;
    const above = Math.max(0, -top) * scale;
    const below = Math.max(0, bottom - window.innerHeight) * scale;
    set(required(svg.querySelector("#header")), { transform: `translate(0 ${above})` });
    set(required(svg.querySelector("#footer")), { transform: `translate(0 ${-below})` });
  }

  function fitWindow() {
    if (svg.dataset.fluid === "true") {
      set(svg, { width: "100%" });
      width = Math.max(NARROWEST_FLUID, Math.floor(svg.getBoundingClientRect().width));
      set(svg, { width, viewBox: `0 0 ${width} ${height}` });
      zoom(zoomed);
    }
    const controlsWidth = Math.min(CONTROLS_WIDTH, width / 2);
    set(panel, { x: width - margin - controlsWidth, y: 6, width: controlsWidth, height: 28 });
    pinBars();
  }

  const controls = html("div", { id: "controls" });
  resetButton.textContent = "Reset";
  controls.append(matched, search, resetButton);
  panel.append(controls);
  required(svg.querySelector("#header")).append(panel);

  svg.addEventListener("click", (event) => {
    const frame = frameAt(event);
    if (frame) zoom(frame);
  });
  svg.addEventListener("mouseover", (event) => describe(frameAt(event)));
  search.addEventListener("input", highlight);
  resetButton.addEventListener("click", reset);
  window.addEventListener("resize", fitWindow);
  window.addEventListener("scroll", pinBars);
  window.addEventListener("keydown", (event) => {
    const asksToFind = (event.ctrlKey || event.metaKey) && event.key === "f";
    if (event.key === "Escape") {
      reset();
    } else if (asksToFind || (event.key === "/" && event.target !== search)) {
      event.preventDefault();
      search.focus();
    }
  });

  svg.classList.add("live");
  fitWindow();
  describe(undefined);
  // Reading starts at the root, which a tall picture would leave out of sight.
  if (svg.dataset.inverted !== "true") window.scrollTo(0, height);
})();
