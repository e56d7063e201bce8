// Numbers, sizes and shapes as text.

/** @import { Figure } from "./types.js" */

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en-US");
}

/**
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function counted(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${units[power]}`;
}

/**
 * @param {Figure} value
 * @param {number} [digits] Significant ones.
 */
export function figure(value, digits = 5) {
  if (value === null) return "–";
  const number = Number(value);
  if (!Number.isFinite(number) || Number.isInteger(number) && Math.abs(number) < 1e12) {
    return String(number);
  }
  const rounded = Number(number.toPrecision(digits));
  const isPlain = Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e9;
  return isPlain ? String(rounded) : rounded.toExponential();
}

/**
 * Enough digits to tell values in a range apart, when they are large and vary little.
 * @param {number} low
 * @param {number} high
 * @param {number} least
 */
export function digitsFor(low, high, least) {
  const share = (high - low) / Math.max(Math.abs(low), Math.abs(high));
  return share ? Math.min(Math.max(3 - Math.floor(Math.log10(share)), least), 15) : 6;
}

/**
 * With the same decimals in every row, so that a column lines up, unless that would hide the value.
 * @param {Figure} value
 */
export function fixed(value) {
  if (typeof value !== "number" || Math.abs(value) >= 1e12) return figure(value);
  return value && Math.abs(value) < 1e-3 ? value.toExponential(2) : value.toFixed(4);
}

/** @param {number[]} dims */
export function shape(dims) {
  return dims.length ? dims.join(" × ") : "scalar";
}

/** @param {string} moment */
export function time(moment) {
  return new Date(moment).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
