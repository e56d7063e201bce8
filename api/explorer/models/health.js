// Whether a model is sane: its tensors that hold NaN or infinities, or nothing but zeros.
import { viewUrl } from "../core/address.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { badge, nameLink, panel } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { rankTensors } from "./ranking.js";

/** @import { Model, Stats } from "../core/types.js" */

/** @type {{ name: string, tone: Parameters<typeof badge>[1], fits: (stats: Stats) => boolean }[]} */
const KINDS = [
  { name: "with NaN or infinities", tone: "bad", fits: ({ nan, inf }) => nan + inf > 0 },
  { name: "all zeros", tone: "warn", fits: ({ count, zeros }) => count > 0 && zeros === count },
  { name: "without statistics", tone: "plain", fits: ({ count }) => count === null },
  { name: "finite", tone: "good", fits: () => true },
];

/** @param {Stats} stats */
const kindOf = (stats) => KINDS.find(({ fits }) => fits(stats)) ?? KINDS[0];

/**
 * @param {Model} model
 * @param {AbortSignal} signal
 */
export function healthPanel(model, signal) {
  const link = (/** @type {Stats} */ { name }) =>
    nameLink(viewUrl("model", { name: model.name, tensor: name }), name);
  const ranking = rankTensors({
    path: `${model.url}/stats`,
    query: { version: model.version },
    kindOf: (/** @type {Stats} */ stats) => kindOf(stats).name,
    rankOf: (stats) =>
      ["bad", "warn"].includes(kindOf(stats).tone) ? [stats.nan + stats.inf] : null,
    render: (top, kinds) => [
      h(
        "div",
        { class: "row" },
        KINDS.map(({ name, tone }) =>
          kinds.has(name) && badge(`${count(kinds.get(name) ?? 0)} ${name}`, tone)
        ),
      ),
      top.length > 0 && table([
        { title: "Tensor", cell: link },
        { title: "NaN", kind: "number", cell: (stats) => count(stats.nan) },
        { title: "Infinite", kind: "number", cell: (stats) => count(stats.inf) },
        { title: "Zeros", kind: "number", cell: (stats) => count(stats.zeros) },
      ], top),
    ],
  }, signal);
  return panel("Health of the tensors", null, ranking);
}
