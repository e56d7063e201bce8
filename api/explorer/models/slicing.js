// NumPy's basic indexing, so that a slice of a slice can be asked for in one request.

/**
 * What a slice keeps of one axis of a tensor.
 * @typedef {{ start: number, step: number, length: number, isDropped?: boolean }} Span
 */

/**
 * @param {string} term
 * @param {number} size
 * @returns {Span}
 */
function spanOf(term, size) {
  const [first, last, stride] = term.split(":").map((text) =>
    /\d/.test(text) ? Number(text) : null
  );
  if (!term.includes(":")) {
    return { start: (Number(first) + size) % size, step: 1, length: 1, isDropped: true };
  }
  const step = stride ?? 1;
  const [low, high] = step > 0 ? [0, size] : [-1, size - 1];
  const clamp = (/** @type {number} */ at) =>
    Math.min(Math.max(at < 0 ? at + size : at, low), high);
  const start = first === null ? (step > 0 ? low : high) : clamp(first);
  const stop = last === null ? (step > 0 ? high : low) : clamp(last);
  const length = Math.max(Math.ceil((stop - start) / step), 0);
  return { start, step: length > 1 ? step : 1, length };
}

/**
 * A span for each axis. New axes are left out, since they move no element.
 * @param {string} slice One that the server has accepted.
 * @param {number[]} shape
 */
export function spansOf(slice, shape) {
  const terms = slice.split(",").map((term) => term.trim()).filter((term) => /[\d:.]/.test(term));
  const gap = terms.indexOf("...");
  if (gap >= 0) terms.splice(gap, 1, ...Array(shape.length - terms.length + 1).fill(":"));
  return shape.map((size, axis) => spanOf(terms[axis] ?? ":", size));
}

/** @param {Span[]} spans None may be empty. */
export function sliceOf(spans) {
  return spans.map(({ start, step, length, isDropped }) => {
    const stop = start + (length - 1) * step + Math.sign(step);
    return isDropped ? start : `${start}:${stop < 0 ? "" : stop}${step === 1 ? "" : `:${step}`}`;
  }).join();
}

/**
 * At most `most` evenly spaced places of a span.
 * @param {Span} span
 * @param {number} most
 */
export function thinned(span, most) {
  const stride = Math.ceil(span.length / most);
  return { ...span, step: span.step * stride, length: Math.ceil(span.length / stride) };
}

/**
 * At most `most` neighbouring places of a span, around the place `middle`.
 * @param {Span} span
 * @param {number} middle
 * @param {number} most
 */
export function around(span, middle, most) {
  const length = Math.min(span.length, most);
  const first = Math.min(Math.max(middle - Math.floor(length / 2), 0), span.length - length);
  return { ...span, start: span.start + first * span.step, length };
}

/**
 * The axes to draw as rows and columns: the two longest. Of a vector, only the second is there.
 * @param {Span[]} spans
 */
export function planeOf(spans) {
  const axes = spans.map((_, axis) => axis).filter((axis) => !spans[axis].isDropped);
  const longest = axes.sort((a, b) => spans[b].length - spans[a].length || b - a).slice(0, 2);
  const [columns, rows] = longest.sort((a, b) => b - a);
  return { rows, columns };
}

/**
 * Changes the spans of the plane, and keeps the first place of every other axis.
 * @param {Span[]} spans
 * @param {(span: Span, isRows: boolean) => Span} change
 * @returns {Span[]}
 */
export function onPlane(spans, change) {
  const { rows, columns } = planeOf(spans);
  return spans.map((span, axis) =>
    axis === rows || axis === columns
      ? change(span, axis === rows)
      : { ...span, length: 1, isDropped: true }
  );
}

/**
 * The rows and columns of spans that onPlane() has made.
 * @param {Span[]} spans
 */
export function gridOf(spans) {
  const { rows, columns } = planeOf(spans);
  const point = { start: 0, step: 1, length: 1 };
  return {
    rows: spans[rows] ?? point,
    columns: spans[columns] ?? point,
    /** @type {(row: number, column: number) => number[]} The place in the tensor. */
    indexAt: (row, column) =>
      spans.map(({ start, step }, axis) =>
        start + step * (axis === rows ? row : axis === columns ? column : 0)
      ),
  };
}
