// Rows of coloured spans, written as one line of pixels each and then stretched. A canvas call for
// each of 50,000 thin frames would take most of a zoom's time.

/** @type {Map<string, number>} */
const packedColors = new Map();

export class Strips {
  #width;
  #image;
  #pixels;

  /**
   * @param {number} width In device pixels, as are the ends of spans.
   * @param {number} rows
   */
  constructor(width, rows) {
    this.#width = Math.max(1, width);
    this.#image = new ImageData(this.#width, Math.max(1, rows));
    this.#pixels = new Uint32Array(this.#image.data.buffer);
  }

  /**
   * @param {number} row
   * @param {number} from
   * @param {number} to
   * @param {string} color As `#rrggbb`.
   * @param {number} opacity
   */
  fill(row, from, to, color, opacity) {
    const pixel = packed(color) | ((opacity * 255) << 24);
    const start = row * this.#width;
    const end = start + Math.min(to, this.#width);
    for (let at = start + from; at < end; at++) this.#pixels[at] = pixel;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {(row: number) => [top: number, height: number]} placeOf In CSS pixels.
   */
  draw(context, placeOf) {
    const { width, height: rows } = this.#image;
    const lines = new OffscreenCanvas(width, rows);
    lines.getContext("2d")?.putImageData(this.#image, 0, 0);
    context.imageSmoothingEnabled = false;
    for (let row = 0; row < rows; row++) {
      const [top, height] = placeOf(row);
      context.drawImage(lines, 0, row, width, 1, 0, top, width / devicePixelRatio, height);
    }
  }
}

/**
 * Red in the lowest byte.
 * @param {string} color
 */
function packed(color) {
  const known = packedColors.get(color);
  if (known !== undefined) return known;
  const pixel = Number.parseInt(color.slice(5) + color.slice(3, 5) + color.slice(1, 3), 16);
  packedColors.set(color, pixel);
  return pixel;
}
