// One tensor, or a slice of it: its figures, pictures and first values.
import { encode, remember, rememberStep, withQuery } from "../core/address.js";
import { getHeaders, getJson, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, figure, shape, size } from "../core/format.js";
import { fetchPanel, fileName, numpyLacks } from "../widgets/fetching.js";
import { histogram } from "../widgets/histogram.js";
import { badge, facts, liveInput, nameText, note, panel } from "../widgets/parts.js";
import { loaded, problemNote, Slot } from "../widgets/slot.js";
import { table } from "../widgets/table.js";
import { heatMap } from "./heat_map.js";
import { aroundFirstNotFinite } from "./not_finite.js";
import { dtypeOf, isQuantised, readingOf, shapeOf } from "./reading.js";
import { around, gridOf, onPlane, sliceOf, spansOf } from "./slicing.js";

/** @import { Model, Query, Stats } from "../core/types.js" */
/** @import { Span } from "./slicing.js" */

const CORNER = { rows: 6, columns: 6 };
const MOST_JSON_ELEMENTS = 2 ** 20;

/** @param {string} dtype */
const isOpaque = (dtype) => dtype.startsWith("F6_") || isQuantised(dtype);

/** @param {string} dtype */
const isReal = (dtype) => !isOpaque(dtype) && dtype !== "C64";

/** @param {Stats} stats */
function figures(stats) {
  const flagged = (/** @type {number} */ n) => n ? badge(count(n), "bad") : "0";
  return facts([
    ["Finite", count(stats.count)],
    ["NaN", flagged(stats.nan)],
    ["Infinite", flagged(stats.inf)],
    ["Zeros", count(stats.zeros)],
    ["Min", figure(stats.min)],
    ["Max", figure(stats.max)],
    ["Mean", figure(stats.mean)],
    ["Std", figure(stats.std)],
    ["L2 norm", figure(stats.l2)],
  ], "figures");
}

/**
 * @param {Span[]} spans
 * @param {(query: Query) => string} urlOf
 * @param {AbortSignal} signal
 */
async function firstValues(spans, urlOf, signal) {
  const corner = onPlane(
    spans,
    (span, isRows) => around(span, 0, isRows ? CORNER.rows : CORNER.columns),
  );
  const { rows, columns } = gridOf(corner);
  const reply = await request(urlOf({ slice: sliceOf(corner) || null, format: "json" }), signal);
  // Whole numbers are kept as text, since those of 64 bits do not fit a double.
  const { data, dtype } = JSON.parse(
    (await reply.text()).replace(/(?<=[[,:]\s*)-?\d+(?=\s*[,\]}])/g, '"$&"'),
  );
  const values = [data].flat(Infinity);
  const text = (/** @type {number | string | boolean} */ value) =>
    typeof value === "number" ? figure(value) : String(value);
  const cell = (/** @type {number} */ at) => {
    const words = dtype === "C64"
      ? values.slice(2 * at, 2 * at + 2).map(text).join(", ")
      : text(values[at]);
    return /NaN|Inf/.test(words) ? badge(words, "bad") : words;
  };
  const places = (/** @type {Span} */ span) => [...Array(span.length).keys()];
  const label = (/** @type {Span} */ span, /** @type {number} */ at) =>
    String(span.start + at * span.step);
  return [
    table([
      { title: "", kind: "number index", cell: (row) => label(rows, row) },
      ...places(columns).map((column) => ({
        title: label(columns, column),
        kind: "number",
        cell: (/** @type {number} */ row) => cell(row * columns.length + column),
      })),
    ], places(rows)),
    spans.length > 2 && note(`At [${sliceOf(corner)}].`),
  ];
}

/** @param {() => Promise<void>} find */
function findButton(find) {
  const label = "Find the first NaN or infinity";
  const button = h("button", {}, label);
  button.onclick = async () => {
    if (button.textContent !== label) return;
    button.textContent = "Searching…";
    await find().catch((error) => button.after(problemNote(error)));
    button.textContent = label;
  };
  return h("div", {}, button);
}

/**
 * The forms in which the server will send this selection.
 * @param {string} name
 * @param {string} url
 * @param {import("./reading.js").Reading} reading
 * @param {string | null} slice
 * @param {number[]} dims Of the selection.
 */
function offers(name, url, reading, slice, dims) {
  const dtype = dtypeOf(reading.headers);
  const elements = dims.reduce((product, length) => product * length, 1);
  const fillsBytes = dtype !== "F4" || elements % 2 === 0;
  const cast = numpyLacks(dtype) ? { dtype: "F32", scale: dtype === "BF16" ? null : "none" } : null;
  /** @type {(label: string, suffix: string, query: Query) => import("../widgets/fetching.js").Offer} */
  const offer = (label, suffix, query) => ({
    label,
    url: withQuery(url, { slice, ...reading.query, ...query }),
    file: fileName(name, suffix),
  });
  return [
    !isOpaque(dtype) && offer(cast ? "NPY, cast to F32" : "NPY", "npy", { ...cast, format: "npy" }),
    fillsBytes && !isQuantised(dtype) &&
    offer("safetensors", "safetensors", { format: "safetensors" }),
    fillsBytes && offer("Raw bytes", "bin", {}),
    Object.keys(reading.query).length > 0 &&
    { label: "Whole tensor as stored", url, file: fileName(name, "bin") },
    !isOpaque(dtype) && elements <= MOST_JSON_ELEMENTS && offer("JSON", "json", { format: "json" }),
    isReal(dtype) && {
      label: "Statistics",
      url: withQuery(`${url}/stats`, { slice, ...reading.query }),
      file: fileName(name, "stats.json"),
    },
  ].filter((each) => each !== false);
}

/**
 * @param {Model} model
 * @param {string} name
 * @param {string} firstSlice
 * @param {AbortSignal} signal
 */
export async function tensorPane(model, name, firstSlice, signal) {
  const url = `${model.url}/tensors/${encode(name)}`;
  const storedUrlOf = (/** @type {Query} */ query, end = "") =>
    withQuery(url + end, { ...query, version: model.version });
  const stored = await getHeaders(storedUrlOf({}), signal);
  const reading = await readingOf(stored, storedUrlOf, signal);
  // A cast of bare values needs scale=none, which the reading may overrule.
  const urlOf = (/** @type {Query} */ query, end = "") =>
    storedUrlOf({ scale: query.dtype ? "none" : null, ...reading.query, ...query }, end);
  const [dtype, dims] = [dtypeOf(reading.headers), shapeOf(reading.headers)];
  const body = new Slot(signal);
  const choice = { label: "" };

  /** @param {string | null} slice @param {AbortSignal} signal */
  const selection = async (slice, signal) => {
    // The server judges the slice. A cast lets it take an odd number of F4 elements.
    const probe = urlOf({ slice, ...dtype === "F4" ? { dtype: "F32" } : {} });
    const kept = slice ? shapeOf(await getHeaders(probe, signal)) : dims;
    const fetching = fetchPanel(offers(name, url, reading, slice, kept), choice);
    const shapeNote = slice && h("span", { class: "note" }, `of the slice, ${shape(kept)}`);
    if (kept.includes(0)) {
      return [panel("Statistics", shapeNote, note("There are no elements.")), fetching];
    }
    const spans = spansOf(slice ?? "", dims);
    const values = () =>
      panel("First values", null, loaded(signal, (signal) => firstValues(spans, urlOf, signal)));
    if (!isReal(dtype)) {
      const words = note(
        `${dtype} is not read as real numbers, so it has no statistics or heat map.`,
      );
      return [panel("Statistics", shapeNote, words), !isOpaque(dtype) && values(), fetching];
    }
    /** @type {(slice: string | null) => Promise<Stats>} */
    const statsOf = (slice) => getJson(urlOf({ slice }, "/stats"), signal);
    const find = async () => {
      zoom(sliceOf(await aroundFirstNotFinite(spans, statsOf)));
      box.focus({ preventScroll: true });
    };
    const statistics = loaded(signal, async () => {
      const stats = await statsOf(slice);
      return [
        figures(stats),
        stats.count > 0 && histogram(stats.histogram),
        stats.count > 0 && stats.nan + stats.inf > 0 && findButton(find),
      ];
    });
    return [
      panel("Statistics", shapeNote, statistics),
      kept.length > 0 &&
      panel("Heat map", null, loaded(signal, (signal) => heatMap(spans, urlOf, zoom, signal))),
      values(),
      fetching,
    ];
  };
  const show = (/** @type {string} */ text) => {
    const slice = text.replace(/^\[(.*)\]$/, "$1") || null;
    remember({ slice });
    body.load((signal) => selection(slice, signal));
  };
  const zoom = (/** @type {string} */ slice) => {
    rememberStep({ slice });
    show(box.value = slice);
  };
  const hint = dims.length > 1 ? "10:20, ::2" : dims.length ? "10:20" : "...";
  const box = liveInput({ label: "Slice", hint, value: firstSlice, signal }, show);

  const storedBytes = Number(stored.get("Content-Length"));

  show(firstSlice);
  return [
    h("div", { class: "heading tensor" }, [
      h("div", {}, [
        h("h2", { class: "name" }, nameText(name)),
        note(`${shape(shapeOf(stored))} · ${dtypeOf(stored)} · ${size(storedBytes)}`),
      ]),
      h("label", { class: "row" }, "Slice", box),
    ]),
    reading.notice,
    body.node,
  ];
}
