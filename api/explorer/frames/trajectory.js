// A trajectory: one frame drawn, and the energy and largest force along all of them.
import { encode, remember, viewUrl, wholeParam, withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted, figure, fixed, size } from "../core/format.js";
import { fetchPanel, fileName, wholeList } from "../widgets/fetching.js";
import { badge, facts, heading, metadataList, note, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";
import { player } from "./player.js";
import { profile } from "./profile.js";
import { Viewer } from "./viewer.js";

/** @import { Frame, Trajectory, ViewMaker } from "../core/types.js" */

const LARGE_FRAME_BYTES = 4 * 1024 * 1024;

/**
 * @param {Frame} frame
 * @param {boolean} hasUnits
 * @param {[string, string][]} [more]
 */
export function frameFacts(frame, hasUnits, more = []) {
  const unit = (/** @type {unknown} */ value, /** @type {string} */ name) =>
    hasUnits && value !== null && ` ${name}`;
  const lengths = frame.cell.map((vector) => Math.hypot(...vector));
  return facts([
    ["Formula", frame.formula],
    ["Atoms", count(frame.natoms)],
    ["Energy", [fixed(frame.energy), unit(frame.energy, "eV")]],
    ["Largest force", [fixed(frame.fmax), unit(frame.fmax, "eV/Å")]],
    [
      "Cell",
      lengths.some(Boolean)
        ? [lengths.map((length) => figure(length)).join(" × "), unit(lengths, "Å")]
        : "none",
    ],
    ["Periodic in", [..."abc"].filter((_, axis) => frame.pbc[axis]).join(", ") || "no direction"],
    ["Hash", h("code", {}, frame.hash)],
    ...more,
  ]);
}

/**
 * @param {Trajectory} run
 * @param {number} index
 */
function offers({ name, url, format, frames }, index) {
  /** @type {(label: string, format: string | null, suffix: string) => import("../widgets/fetching.js").Offer} */
  const frame = (label, format, suffix) => ({
    label: `This frame as ${label}`,
    url: withQuery(`${url}/frames/${index}`, { format }),
    file: fileName(`${name}-${index}`, suffix),
  });
  return [
    frame("JSON", null, "json"),
    frame("extended XYZ", "extxyz", "xyz"),
    frame("CON", "con", "con"),
    frame("arrays", "safetensors", "safetensors"),
    wholeList({
      label: "Table of frames as JSON",
      url: `${url}/frames`,
      file: fileName(name, "json"),
    }, frames),
    {
      label: "The original file",
      url: `${url}/file`,
      file: fileName(name, format === "con" ? "con" : "xyz"),
    },
  ];
}

/** @type {ViewMaker} */
export async function trajectoryView(params, signal) {
  const name = params.get("name") ?? "";
  /** @type {Trajectory} */
  const run = await getJson(`/v1/trajectories/${encode(name)}`, signal);
  const viewer = new Viewer(signal);
  const [details, metadata, fetching] = [new Slot(signal), h("div"), h("div", { class: "last" })];
  const choice = { label: "" };
  let isHeldBack = run.bytes / run.frames > LARGE_FRAME_BYTES;
  let current = 0;

  /** @param {number} index @returns {Promise<boolean>} Whether it was drawn. */
  const show = async (index) => {
    let isDrawn = false;
    plots.mark(index);
    current = index;
    if (isHeldBack) return false;
    await details.load(async (signal) => {
      /** @type {Frame} */
      const frame = await getJson(
        withQuery(`${run.url}/frames/${index}`, { version: run.version }),
        signal,
      );
      viewer.show(frame);
      fill(metadata, metadataList(frame.metadata));
      isDrawn = true;
      return frameFacts(frame, run.units !== null);
    });
    return isDrawn;
  };
  const settle = (/** @type {number} */ index) => {
    remember({ frame: index });
    fill(fetching, fetchPanel(offers(run, index), choice));
  };
  const controls = player(run.frames, { show, settle }, signal);
  const plots = profile(run, params, controls.go, signal);
  viewer.node.addEventListener("keydown", controls.onKey);
  const asked = wholeParam(params, "frame", 0);
  controls.go(asked < 0 ? asked + run.frames : asked);

  const stage = h("div", { class: "panel" }, viewer.node, controls.node);
  const about = [panel("Frame", null, details.node), panel("Metadata", null, metadata)];
  const read = h("button", { class: "primary" }, "Read and draw");
  const question = h("div", { class: "panel question" }, [
    note(`A frame of this trajectory is about ${size(run.bytes / run.frames)}.`),
    read,
  ]);
  const arrange = () => {
    question.hidden = !isHeldBack;
    for (const part of [stage, ...about]) part.hidden = isHeldBack;
  };
  read.onclick = () => {
    isHeldBack = false;
    arrange();
    viewer.focus();
    show(current);
  };
  arrange();

  const summary = [
    counted(run.frames, "frame"),
    `${size(run.bytes)} of ${run.format}${run.imported_from ? `, from ${run.imported_from}` : ""}`,
    `stored in ${size(run.stored_bytes)}`,
    run.source ?? "uploaded",
  ];
  const table = h(
    "a",
    { class: "button", href: viewUrl("frames", { trajectory: name }) },
    "Table of frames",
  );
  return {
    title: name,
    content: [
      heading([name, run.missing && badge("file is gone", "warn")], summary, table),
      run.warnings.map((warning) => h("p", { class: "warning" }, warning)),
      h("div", { class: "halves wide-first" }, [
        h("div", {}, question, stage, fetching),
        h("div", {}, plots.node, about),
      ]),
    ],
  };
}
