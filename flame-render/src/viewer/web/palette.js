// Colours. The light ones are those of the SVG.

/** @typedef {ReturnType<typeof palette>} Palette */

export const KINDS = ["native", "kernel", "JIT", "interpreted", ""];
const SHADES = 16;

export const LIGHT = palette({
  kinds: ["fdd98c f79a62", "b4d6f7 7dafea", "b2e8cf 6ccba8", "e6cdf6 c7a2e8", "dde1e6 c9cfd7"],
  grew: "fedfb8 f57c2f",
  fell: "c6e0fa 559fe8",
  heat: "fdeccb d9480f",
  unchanged: "#e3e5e8",
  moved: "#ddd3ee",
  match: "#f58ad8",
  ink: "#1c2128",
  faintInk: "#667080",
  line: "#dde1e6",
  paper: "#ffffff",
});

export const DARK = palette({
  kinds: ["94671f a84f26", "33679c 2a5390", "2a7a5f 1d6559", "7552a3 5e4391", "414955 363d48"],
  grew: "664626 cc5a12",
  fell: "27435f 2479d1",
  heat: "43301c ffb454",
  unchanged: "#333942",
  moved: "#4d4166",
  match: "#c2309b",
  ink: "#f3f5f8",
  faintInk: "#97a1b0",
  line: "#2e343d",
  paper: "#15181d",
});

/**
 * @param {string[]} ramp
 * @param {number} position From 0 to 1.
 */
export function along(ramp, position) {
  return ramp[Math.min(SHADES - 1, Math.floor(position * SHADES))] ?? "";
}

/**
 * @param {{kinds: string[]} & Record<"grew" | "fell" | "heat" | "unchanged" | "moved" | "match" | "ink"
 *   | "faintInk" | "line" | "paper", string>} colors
 */
function palette(colors) {
  const { kinds, grew, fell, heat } = colors;
  return {
    ...colors,
    kinds: kinds.map(ramp),
    grew: ramp(grew),
    fell: ramp(fell),
    heat: ramp(heat),
  };
}

/** @param {string} ends Two colours in hexadecimal. */
function ramp(ends) {
  const [from, to] = ends.split(" ");
  return Array.from({ length: SHADES }, (_, shade) => {
    const channels = [0, 2, 4].map((at) => {
      const [a = 0, b = 0] = [from, to].map((it) =>
        Number.parseInt(`${it?.slice(at, at + 2)}`, 16),
      );
      return Math.round(a + ((b - a) * shade) / (SHADES - 1));
    });
    return `#${channels.map((it) => it.toString(16).padStart(2, "0")).join("")}`;
  });
}
