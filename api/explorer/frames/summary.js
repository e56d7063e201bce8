// The statistics of a selection: its elements, and how each key's values are spread.
import { h } from "../core/dom.js";
import { count, counted, digitsFor, figure } from "../core/format.js";
import { histogram } from "../widgets/histogram.js";
import { nameText, note, panel } from "../widgets/parts.js";
import { elementOf } from "./elements.js";
import { numberTerm, textTerm } from "./terms.js";

/** @import { Content, FrameStats, KeyStats } from "../core/types.js" */
/** @typedef {(terms: string) => void} Narrow */

const MOST_KEYS = 60;
const FIRST_VALUES = 6;

/**
 * @param {string} terms
 * @param {Narrow} narrow
 * @param {Content} label
 * @param {number} frames
 */
function valueButton(terms, narrow, label, frames) {
  return h(
    "button",
    { class: "chip", title: terms, "data-key": terms, onclick: () => narrow(terms) },
    h("span", {}, label),
    " ",
    h("span", { class: "faint" }, count(frames)),
  );
}

/**
 * @param {FrameStats} stats
 * @param {Narrow} narrow
 */
function elementsPanel({ elements, atoms }, narrow) {
  const buttons = Object.entries(elements).map(([symbol, { frames }]) => {
    const swatch = h("span", { class: "swatch" });
    swatch.style.background = elementOf(symbol).colour;
    return valueButton(symbol, narrow, [swatch, symbol], frames);
  });
  const total = h("span", { class: "note" }, `Frames with each · ${counted(atoms, "atom")} in all`);
  return panel("Elements", total, h("div", { class: "row" }, buttons));
}

/**
 * @param {string} key
 * @param {KeyStats} stats
 * @param {Narrow} narrow
 */
function numbers(key, { min = 0, max = 0, mean = null, std = null, histogram: bins }, narrow) {
  if (!bins) return null;
  const { edges, counts } = bins;
  if (min === max) {
    return valueButton(numberTerm(key, "=", min), narrow, figure(min), Math.max(...counts));
  }
  const pick = (/** @type {number} */ bin) => {
    const upper = numberTerm(key, bin === counts.length - 1 ? "<=" : "<", edges[bin + 1]);
    narrow(`${numberTerm(key, ">=", edges[bin])},${upper}`);
  };
  return [
    histogram(bins, pick),
    note(`Mean ${figure(mean, digitsFor(min, max, 4))} · std ${figure(std, 3)}`),
  ];
}

/**
 * @param {string} key
 * @param {KeyStats} stats
 * @param {Narrow} narrow
 */
function texts(key, { distinct, values }, narrow) {
  if (values === undefined) return null;
  if (!values || !distinct) return note("Too many different values to count.");
  const buttons = Object.entries(values)
    .sort((a, b) => b[1] - a[1])
    .map(([text, frames]) => valueButton(textTerm(key, text), narrow, text || '""', frames));
  const rest = buttons.splice(FIRST_VALUES);
  const more = `${count(distinct - FIRST_VALUES)} more`;
  return [
    h("div", { class: "row" }, buttons),
    rest.length > 0 &&
    h("details", {}, h("summary", { class: "note" }, more), h("div", { class: "row" }, rest)),
  ];
}

/**
 * Leaves out keys that no frame has, and a label as written if it only repeats the label.
 * @param {FrameStats} stats
 */
function keysToShow({ keys }) {
  return Object.entries(keys).filter(([key, stats]) =>
    (stats.count || stats.not_finite) &&
    !(key.startsWith("meta.") && JSON.stringify(stats) === JSON.stringify(keys[key.slice(5)]))
  );
}

/**
 * @param {FrameStats} stats
 * @param {Narrow} narrow
 */
export function summaryPanels(stats, narrow) {
  const keys = keysToShow(stats);
  const cards = keys.slice(0, MOST_KEYS).map(([key, own]) =>
    h("div", { role: "group", "aria-label": key }, [
      h("div", { class: "head" }, [
        h("h3", { class: "name" }, nameText(key)),
        own.count < stats.frames && note(`in ${counted(own.count, "frame")}`),
      ]),
      numbers(key, own, narrow),
      texts(key, own, narrow),
      own.not_finite ? note(`${count(own.not_finite)} not finite`) : null,
    ])
  );
  return [
    elementsPanel(stats, narrow),
    panel("Keys", h("span", { class: "note" }, "Click a bar or a value to narrow"), [
      h("div", { class: "keys" }, cards),
      keys.length > MOST_KEYS && note(`And ${count(keys.length - MOST_KEYS)} more keys.`),
    ]),
  ];
}
