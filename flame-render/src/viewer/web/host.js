// What the viewer leaves to the page that holds it. `flamectl ui` replaces these.
import { state } from "./state.js";

/**
 * @import {SourceText} from "./data.js"
 *
 * @typedef {object} Picture What is on the screen, as far as flags can say it.
 * @property {string} view
 * @property {boolean} reverse
 * @property {boolean} isFolded
 * @property {string | null} function In the middle of a sandwich.
 * @property {string | null} side Of a comparison, if that is shown alone.
 */

export const host = {
  /**
   * Keeps only the stacks with a function, or takes its frames out.
   * @param {"focus" | "hide"} how
   * @param {string} name
   */
  narrow(how, name) {
    const names = how === "hide" ? [...state.all(how), name] : name;
    state.push({ [how]: names, zoom: null });
  },

  /** @type {((name: string) => Promise<Record<string, SourceText> | string>) | null} By path. */
  readSource: null,

  /** @type {(folder: string) => Promise<void>} */
  agreeTo: async () => {},

  /** @type {((mode: string, service: string) => void) | null} */
  openVerdict: null,

  /** @type {(picture: Picture) => void} */
  onShown: () => {},
};
