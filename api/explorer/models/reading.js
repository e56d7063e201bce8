// How a tensor's true values are asked for: as it is stored, dequantised, or with its scale applied.
import { getHeaders, getJson, Problem } from "../core/api.js";
import { h } from "../core/dom.js";
import { note } from "../widgets/parts.js";

/** @import { Content, Query, Stats } from "../core/types.js" */

/**
 * @typedef {object} Reading
 * @property {Query} query What each request for values adds. Empty if they are the stored ones.
 * @property {Headers} headers Of all the values.
 * @property {Content} [notice]
 */

/** @param {string} dtype */
export const isQuantised = (dtype) => /^([IT]?Q\d|MXFP4|NVFP4)/.test(dtype);

/** @param {string} dtype */
export const canDequantise = (dtype) => /^(Q[45]_[01]|Q8_0|Q[2-6]_K|IQ4_\w+|MXFP4)$/.test(dtype);

/** @param {string} dtype */
const mayHaveScale = (dtype) => /^(F4|F8_\w+|[IU]\d+)$/.test(dtype);

/** @param {Headers} headers */
export const dtypeOf = (headers) => headers.get("Tensor-Dtype") ?? "";

/** @param {Headers} headers */
export function shapeOf(headers) {
  const text = headers.get("Tensor-Shape") ?? "scalar";
  return text === "scalar" ? [] : text.split(",").map(Number);
}

/**
 * @param {Headers} stored Of the tensor as it is stored.
 * @param {(query: Query, end?: string) => string} urlOf
 * @param {AbortSignal} signal
 * @returns {Promise<Reading>}
 */
export async function readingOf(stored, urlOf, signal) {
  /** @type {(query: Query, words: string) => Promise<Reading>} */
  const computed = async (query, words) => ({
    query,
    headers: await getHeaders(urlOf(query), signal),
    notice: note(words),
  });
  const plain = { query: {}, headers: stored };
  if (canDequantise(dtypeOf(stored))) {
    return computed({ dtype: "F32" }, "The values below are dequantised to F32.");
  }
  if (!mayHaveScale(dtypeOf(stored))) return plain;
  // The statistics of no elements say whether there is a scale, and take no reading.
  const slice = shapeOf(stored).length ? "0:0" : null;
  /** @type {Stats} */
  const { unscaled } = await getJson(urlOf({ slice }, "/stats"), signal);
  if (!unscaled) return plain;
  try {
    return await computed({ scale: "apply" }, "The values below have their scale applied, in F32.");
  } catch (error) {
    if (!(error instanceof Problem) || ![400, 403].includes(error.status)) throw error;
    const words = `These are the values as stored, unscaled: ${error.message}.`;
    return { ...plain, notice: h("p", { class: "warning" }, words) };
  }
}
