// Finds a NaN or an infinity that the heat map's sample may miss, by halving with the statistics.
// The server reads about as much as the selection, and none of it is sent.
import { around, planeOf, sliceOf } from "./slicing.js";

/** @import { Stats } from "../core/types.js" */
/** @import { Span } from "./slicing.js" */

const WINDOW = 16;

/**
 * The neighbourhood of the first such value, in C order.
 * @param {Span[]} spans They must hold one.
 * @param {(slice: string) => Promise<Stats>} statsOf
 * @returns {Promise<Span[]>}
 */
export async function aroundFirstNotFinite(spans, statsOf) {
  let rest = spans;
  for (const axis of spans.keys()) {
    while (rest[axis].length > 1) {
      const { start, step, length } = rest[axis];
      const half = Math.floor(length / 2);
      const front = rest.with(axis, { start, step, length: half });
      const { nan, inf } = await statsOf(sliceOf(front));
      rest = nan + inf > 0
        ? front
        : rest.with(axis, { start: start + half * step, step, length: length - half });
    }
  }
  const { rows, columns } = planeOf(spans);
  return spans.map((span, axis) =>
    axis === rows || axis === columns
      ? around(span, (rest[axis].start - span.start) / span.step, WINDOW)
      : { ...rest[axis], isDropped: true }
  );
}
