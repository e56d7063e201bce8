// A picture of a tensor from one strided read, whose size does not depend on the tensor's.
import { request } from "../core/api.js";
import { h, pointerShare } from "../core/dom.js";
import { count, figure } from "../core/format.js";
import { note } from "../widgets/parts.js";
import { around, gridOf, onPlane, sliceOf, thinned } from "./slicing.js";

/** @import { Query } from "../core/types.js" */
/** @import { Span } from "./slicing.js" */

const MOST = { rows: 128, columns: 384 };
const ZOOM = 8;
// The size of a value is the opacity, so zero is the page's own colour in light and in dark.
const NEGATIVE = [47, 127, 216];
const POSITIVE = [224, 123, 26];
const NOT_FINITE = [255, 0, 170];

/**
 * The size at which the colours are full. A few outliers must not wash out the rest.
 * @param {Float64Array} values
 */
function fullScale(values) {
  const sizes = values.filter(Number.isFinite).map(Math.abs).sort();
  return sizes[Math.floor(sizes.length * 0.99)] || sizes[sizes.length - 1] || 1;
}

/**
 * @param {Float64Array} values
 * @param {number} width
 * @param {number} scale
 */
function paint(values, width, scale) {
  const image = new ImageData(width, values.length / width);
  values.forEach((value, at) => {
    const isFinite = Number.isFinite(value);
    image.data.set(!isFinite ? NOT_FINITE : value < 0 ? NEGATIVE : POSITIVE, 4 * at);
    image.data[4 * at + 3] = isFinite ? 255 * Math.abs(value) / scale : 255;
  });
  const canvas = h("canvas", {
    width,
    height: image.height,
    role: "img",
    "aria-label": "Heat map",
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  canvas.style.height = `${Math.min(Math.max(image.height * 16, 48), 2 * MOST.rows)}px`;
  return canvas;
}

/**
 * Rings around the first few values that are not finite, since one pixel is easy to miss.
 * @param {number[]} places
 * @param {number} width
 * @param {number} height
 */
function rings(places, width, height) {
  return places.slice(0, 24).map((at) => {
    const ring = h("span", { class: "ring" });
    ring.style.left = `${100 * (at % width + 0.5) / width}%`;
    ring.style.top = `${100 * (Math.floor(at / width) + 0.5) / height}%`;
    return ring;
  });
}

/**
 * @param {Span[]} spans
 * @param {(query: Query) => string} urlOf
 * @param {(slice: string) => void} onZoom
 * @param {AbortSignal} signal
 */
export async function heatMap(spans, urlOf, onZoom, signal) {
  const sample = onPlane(spans, (span, isRows) => thinned(span, isRows ? MOST.rows : MOST.columns));
  const { rows, columns, indexAt } = gridOf(sample);
  const url = urlOf({ slice: sliceOf(sample), dtype: "F64" });
  const values = new Float64Array(await (await request(url, signal)).arrayBuffer());
  const scale = fullScale(values);
  const canvas = paint(values, columns.length, scale);
  const readout = h("span", { class: "end readout" }, "Click to zoom in");

  canvas.onpointermove = (event) => {
    const [x, y] = pointerShare(event, canvas);
    const [row, column] = [Math.floor(y * rows.length), Math.floor(x * columns.length)];
    readout.textContent = `[${indexAt(row, column).join(", ")}] = ${
      figure(values[row * columns.length + column])
    }`;
  };
  canvas.onclick = (event) => {
    const [x, y] = pointerShare(event, canvas);
    onZoom(
      sliceOf(onPlane(spans, (span, isRows) =>
        around(
          span,
          Math.floor((isRows ? y : x) * span.length),
          Math.max(Math.ceil(span.length / ZOOM), 16),
        ))),
    );
  };

  const bad = [...values.keys()].filter((at) => !Number.isFinite(values[at]));
  const elements = spans.reduce((product, span) => product * span.length, 1);
  return [
    h("div", { class: "heat" }, canvas, rings(bad, columns.length, rows.length)),
    h("div", { class: "row note legend" }, [
      figure(-scale, 3),
      h("span", { class: "ramp" }),
      figure(scale, 3),
      bad.length > 0 &&
      h("span", {}, [
        h("span", { class: "swatch not-finite" }),
        `${count(bad.length)} NaN or infinite${values.length < elements ? " in this sample" : ""}`,
        bad.length > 1 ? ", the first at " : ", at ",
        `[${indexAt(Math.floor(bad[0] / columns.length), bad[0] % columns.length).join(", ")}]`,
      ]),
      readout,
    ]),
    values.length < elements &&
    note(
      `A sample of ${count(values.length)} in ${count(elements)}, at [${
        sliceOf(sample)
      }]. The statistics cover them all.`,
    ),
  ];
}
