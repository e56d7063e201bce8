// Two models: their tensors, ranked by how much they differ.
import { encode, globOf, remember, rememberStep, viewUrl, withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { append, h } from "../core/dom.js";
import { count, figure } from "../core/format.js";
import { fetchPanel, fileName, wholeList } from "../widgets/fetching.js";
import { badge, heading, liveInput, nameLink, note, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";
import { table } from "../widgets/table.js";
import { rankTensors } from "./ranking.js";

/** @import { Difference, Model, Page, ViewMaker } from "../core/types.js" */

/** @type {Record<string, { words: string, tone: Parameters<typeof badge>[1] }>} */
const STATUSES = {
  unscaled: { words: "unscaled", tone: "warn" },
  changed: { words: "changed", tone: "warn" },
  reshaped: { words: "reshaped", tone: "bad" },
  only_here: { words: "only in the first", tone: "plain" },
  only_there: { words: "only in the second", tone: "plain" },
  same: { words: "same", tone: "good" },
};

/**
 * @param {string} name
 * @param {string | null} other
 * @param {AbortSignal} signal
 */
export function comparePicker(name, other, signal) {
  const select = h(
    "select",
    { "aria-label": "Second model" },
    h("option", { value: "" }, "Another model…"),
  );
  const go = () => {
    if (select.reportValidity()) location.hash = viewUrl("compare", { name, with: select.value });
  };
  const node = h(
    "div",
    { class: "row picker", hidden: true },
    select,
    h("button", { onclick: go }, "Compare"),
  );
  select.required = true;
  getJson("/v1/models", signal).then((/** @type {Page<Model>} */ page) => {
    const others = page.items.map((model) => model.name).filter((each) => each !== name);
    append(select, others.map((value) => h("option", { value, selected: value === other }, value)));
    node.hidden = !others.length;
  }, () => {/* The view's own requests fail likewise, and say why. */});
  return node;
}

/**
 * The stored values of scaled weights say nothing of how the weights differ.
 * @param {Difference} difference
 */
const statusOf = ({ status, unscaled }) =>
  unscaled && !status.startsWith("only_") ? "unscaled" : status;

/**
 * A change to NaN is the largest there is. Tensors without a figure come after those with one.
 * @param {Difference} difference
 */
function rankOf(difference) {
  const { rel_l2 } = difference;
  if (["same", "unscaled"].includes(statusOf(difference))) return null;
  return rel_l2 === null ? [0, 0] : [1, typeof rel_l2 === "number" ? rel_l2 : Infinity];
}

/**
 * @param {string} name
 * @param {string} other
 * @param {Difference[]} top
 */
function differenceTable(name, other, top) {
  const largest = Math.max(...top.map(({ rel_l2 }) => typeof rel_l2 === "number" ? rel_l2 : 0));
  const link = (/** @type {Difference} */ { name: tensor, status }) =>
    nameLink(viewUrl("model", { name: status === "only_there" ? other : name, tensor }), tensor);
  const bar = (/** @type {Difference} */ { rel_l2, max_abs, status }) =>
    typeof rel_l2 === "number"
      ? h("progress", { value: rel_l2, max: largest || 1, "aria-hidden": "true" })
      : rel_l2
      ? typeof max_abs === "number" ? badge("from zero", "warn") : badge("not finite", "bad")
      : badge(STATUSES[status].words, STATUSES[status].tone);
  return table([
    { title: "Tensor", cell: link },
    { title: "Change", cell: bar },
    { title: "Relative L2", kind: "number", cell: (item) => figure(item.rel_l2, 4) },
    { title: "Largest difference", kind: "number minor", cell: (item) => figure(item.max_abs, 4) },
  ], top);
}

/** @type {ViewMaker} */
export async function compareView(params, signal) {
  const [name, other] = [params.get("name") ?? "", params.get("with") ?? ""];
  const [model, otherModel] = /** @type {Model[]} */ (await Promise.all(
    [name, other].map((name) => getJson(`/v1/models/${encode(name)}`, signal)),
  ));
  const path = `${model.url}/diff`;
  const [ranking, fetching] = [new Slot(signal), new Slot(signal)];
  let scale = params.get("scale");
  const applyScales = () => {
    scale = "apply";
    rememberStep({ scale });
    show(box.value);
  };
  const show = (/** @type {string} */ text) => {
    const query = { with: other, match: globOf(text), scale };
    remember({ q: text || null });
    fetching.load(() =>
      fetchPanel([wholeList({
        label: "Differences as JSON",
        url: withQuery(path, query),
        file: fileName(name, "diff.json"),
      }, model.tensors + otherModel.tensors)])
    );
    ranking.load((signal) =>
      rankTensors({
        path,
        query,
        kindOf: statusOf,
        rankOf,
        render: (top, kinds) => [
          h(
            "div",
            { class: "row" },
            Object.entries(STATUSES).map(([status, { words, tone }]) =>
              kinds.has(status) && badge(`${count(kinds.get(status) ?? 0)} ${words}`, tone)
            ),
          ),
          kinds.has("unscaled") && h("p", { class: "warning" }, [
            "Weights that have a scale are left out until it is applied. ",
            h("button", { onclick: applyScales }, "Apply the scales"),
          ]),
          !kinds.size && note("No tensor matches."),
          top.length > 0 && differenceTable(name, other, top),
        ],
      }, signal)
    );
  };
  const value = params.get("q");
  const box = liveInput({ label: "Filter by name", hint: "Filter by name", value, signal }, show);
  const [first, second] = [name, other].map((name) =>
    h("a", { href: viewUrl("model", { name }) }, name)
  );
  show(value ?? "");
  return {
    title: `${name} against ${other}`,
    content: [
      heading([first, h("span", { class: "faint" }, " against "), second], [
        "Relative L2 is ‖first − second‖ / ‖first‖",
      ], comparePicker(name, other, signal)),
      panel("Tensors by change", box, ranking.node),
      fetching.node,
    ],
  };
}
