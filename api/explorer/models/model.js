// A model: the tree of its tensors, beside its summary or one tensor.
import { encode, viewUrl } from "../core/address.js";
import { getJson } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted, size } from "../core/format.js";
import { fetchPanel, fileName, wholeList } from "../widgets/fetching.js";
import { facts, heading, metadataList, note, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";
import { comparePicker } from "./compare.js";
import { healthPanel } from "./health.js";
import { canDequantise, isQuantised } from "./reading.js";
import { tensorPane } from "./tensor.js";
import { tensorTree } from "./tree.js";

/** @import { Model, ViewMaker } from "../core/types.js" */

const FILES_SHOWN = 200;

/**
 * Safetensors holds no quantised blocks, so those must be dequantised.
 * @param {Model} model
 */
function wholeModel({ name, url, parameters }) {
  const quantised = Object.keys(parameters).filter(isQuantised);
  const [label, file] = ["Whole model as safetensors", fileName(name, "safetensors")];
  if (!quantised.length) return [{ label, url: `${url}/batch`, file }];
  if (!quantised.every(canDequantise)) return [];
  return [{ label: `${label}, in F32`, url: `${url}/batch?dtype=F32`, file }];
}

/**
 * @param {Model} model
 * @param {AbortSignal} signal
 */
function summary(model, signal) {
  const { name, url, files } = model;
  const dtypes = Object.entries(model.parameters);
  const list = (/** @type {string} */ label, /** @type {string} */ route) =>
    wholeList(
      { label, url: `${url}/${route}`, file: fileName(name, `${route}.json`) },
      model.tensors,
    );
  return [
    panel("Parameters", null, facts(dtypes.map(([dtype, n]) => [dtype, count(n)]), "figures")),
    healthPanel(model, signal),
    panel("Files", null, [
      h(
        "ul",
        { class: "items" },
        files.slice(0, FILES_SHOWN).map(({ path, bytes }) =>
          h(
            "li",
            { class: "row" },
            h("code", {}, path),
            h("span", { class: "note end" }, size(bytes)),
          )
        ),
      ),
      files.length > FILES_SHOWN &&
      note(`And ${counted(files.length - FILES_SHOWN, "more file")}.`),
    ]),
    panel("Metadata", null, metadataList(model.metadata)),
    fetchPanel([
      list("List of tensors", "tensors"),
      list("Statistics", "stats"),
      { label: "Summary", url, file: fileName(name, "json") },
      ...wholeModel(model),
    ]),
  ];
}

/** @type {ViewMaker} */
export async function modelView(params, signal) {
  const name = params.get("name") ?? "";
  /** @type {Model} */
  const model = await getJson(`/v1/models/${encode(name)}`, signal);
  const tree = tensorTree(model, params, signal);
  const pane = new Slot(signal);
  const follow = (/** @type {URLSearchParams} */ params) => {
    if (params.get("name") !== name) return false;
    const tensor = params.get("tensor");
    tree.follow(params);
    pane.load((signal) =>
      tensor === null
        ? summary(model, signal)
        : tensorPane(model, tensor, params.get("slice") ?? "", signal)
    ).then(() => {
      // In a narrow window the pane is below the tree, and in a wide one it may have scrolled away.
      const { top } = pane.node.getBoundingClientRect();
      if (tensor !== null && (top < 0 || top > innerHeight / 2)) pane.node.scrollIntoView();
    });
    return true;
  };
  follow(params);
  const parameters = Object.values(model.parameters).reduce((sum, each) => sum + each, 0);
  const details = [
    counted(model.tensors, "tensor"),
    counted(parameters, "parameter"),
    size(model.bytes),
  ];
  return {
    title: name,
    follow,
    content: [
      heading(
        h("a", { href: viewUrl("model", { name }) }, name),
        details,
        comparePicker(name, null, signal),
      ),
      h("div", { class: "split" }, tree.node, pane.node),
    ],
  };
}
