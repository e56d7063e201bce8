// One frame of a dataset, drawn. Its trajectory may be gone or replaced, so it is read by index.
import { encode, remember, viewUrl, wholeParam, withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted, time } from "../core/format.js";
import { fetchPanel, fileName } from "../widgets/fetching.js";
import { facts, heading, metadataList, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";
import { player } from "./player.js";
import { frameFacts } from "./trajectory.js";
import { Viewer } from "./viewer.js";

/** @import { Dataset, Frame, ViewMaker } from "../core/types.js" */

/** @param {Dataset} dataset */
export function datasetPanel({ description, digest, selection, created }) {
  return panel("Dataset", null, [
    description && h("p", {}, description),
    facts([
      ["Digest", h("code", {}, digest)],
      ["Made from", selection ? h("code", {}, JSON.stringify(selection)) : "a list of frames"],
      ["Made on", time(created)],
    ]),
  ]);
}

/** @type {ViewMaker} */
export async function datasetView(params, signal) {
  const name = params.get("name") ?? "";
  /** @type {Dataset} */
  const dataset = await getJson(`/v1/datasets/${encode(name)}`, signal);
  const viewer = new Viewer(signal);
  const [details, metadata, fetching] = [new Slot(signal), h("div"), h("div", { class: "last" })];
  const choice = { label: "" };
  const urlOf = (/** @type {number} */ index) =>
    withQuery(`${dataset.url}/frames/${index}`, { version: dataset.digest });

  const show = async (/** @type {number} */ index) => {
    let isDrawn = false;
    await details.load(async (signal) => {
      /** @type {Frame} */
      const frame = await getJson(urlOf(index), signal);
      viewer.show(frame);
      fill(metadata, metadataList(frame.metadata));
      isDrawn = true;
      return frameFacts(frame, false, [["Origin", `frame ${frame.frame} of ${frame.trajectory}`]]);
    });
    return isDrawn;
  };
  const settle = (/** @type {number} */ index) => {
    remember({ frame: index });
    const offers = [["JSON", "json", "json"], ["extended XYZ", "extxyz", "xyz"]].map((
      [label, format, suffix],
    ) => ({
      label: `This frame as ${label}`,
      url: withQuery(urlOf(index), { format }),
      file: fileName(`${name}-${index}`, suffix),
    }));
    fill(fetching, fetchPanel(offers, choice));
  };
  const controls = player(dataset.frames, { show, settle }, signal);
  viewer.node.addEventListener("keydown", controls.onKey);
  const asked = wholeParam(params, "frame", 0);
  controls.go(asked < 0 ? asked + dataset.frames : asked);

  const href = viewUrl("frames", { dataset: name });
  return {
    title: name,
    content: [
      heading(
        name,
        [counted(dataset.frames, "frame"), counted(dataset.atoms, "atom")],
        h("a", { class: "button", href }, "Table of frames"),
      ),
      h("div", { class: "halves wide-first" }, [
        h("div", {}, h("div", { class: "panel" }, viewer.node, controls.node), fetching),
        h("div", {}, [
          panel("Frame", null, details.node),
          panel("Metadata", null, metadata),
          datasetPanel(dataset),
        ]),
      ]),
    ],
  };
}
