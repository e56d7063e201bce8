// Frames from the whole store, or from one trajectory: a filter, its count and a page of matches.
import { encode, remember, viewUrl, wholeParam, withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted, fixed } from "../core/format.js";
import { fetchPanel } from "../widgets/fetching.js";
import { heading, liveInput, nameLink, note, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";
import { pager, table } from "../widgets/table.js";

/** @import { FrameItem, Page, Query, ViewMaker } from "../core/types.js" */

const ROWS = 25;
const EXAMPLES = ["Cu>2,H", "energy<-10", "natoms<=20|pbc=TTT", "forces,fmax<0.05", "formula=H2O"];
const UNIQUE = { "": "Keep copies", true: "One of each text", structure: "One of each structure" };

/** @param {FrameItem} item */
const frameUrl = ({ trajectory, frame }) => viewUrl("trajectory", { name: trajectory, frame });

/** @type {(import("../widgets/table.js").Column<FrameItem> & { key: string })[]} */
const COLUMNS = [
  {
    key: "trajectory",
    title: "Trajectory",
    cell: (item) => nameLink(frameUrl(item), item.trajectory),
  },
  { key: "frame", title: "Frame", kind: "number", cell: (item) => String(item.frame) },
  { key: "formula", title: "Formula", cell: (item) => item.formula },
  { key: "natoms", title: "Atoms", kind: "number minor", cell: (item) => count(item.natoms) },
  { key: "energy", title: "Energy", kind: "number", cell: (item) => fixed(item.energy) },
  { key: "fmax", title: "Largest force", kind: "number minor", cell: (item) => fixed(item.fmax) },
];

/**
 * @param {string | null} sort
 * @param {(sort: string | null) => void} onSort
 */
function sortableColumns(sort, onSort) {
  return COLUMNS.map((column) => {
    const orders = [column.key, `-${column.key}`, null];
    const at = orders.indexOf(sort ?? "");
    const onclick = () => onSort(orders[at + 1]);
    const arrow = [" ↑", " ↓"][at];
    return {
      ...column,
      title: h("button", { "data-key": column.key, onclick }, column.title, arrow),
    };
  });
}

/**
 * @param {string} path
 * @param {Query} query
 * @param {number} offset
 */
function offers(path, query, offset) {
  const page = { ...query, offset: offset || null, limit: ROWS };
  return [
    { label: "This page as JSON", url: withQuery(path, page), file: "frames.json" },
    {
      label: "This page as arrays",
      url: withQuery(path, { ...page, format: "safetensors" }),
      file: "frames.safetensors",
    },
    {
      label: "All matches as extended XYZ",
      url: withQuery(path, { ...query, format: "extxyz" }),
      file: "frames.xyz",
    },
    {
      label: "All matches as CON",
      url: withQuery(path, { ...query, format: "con" }),
      file: "frames.con",
    },
  ];
}

/** @type {ViewMaker} */
export async function framesView(params, signal) {
  const trajectory = params.get("trajectory");
  const path = trajectory ? `/v1/trajectories/${encode(trajectory)}/frames` : "/v1/frames";
  const query = {
    where: params.get("where"),
    unique: params.get("unique"),
    sort: params.get("sort"),
  };
  const total = h("output", { class: "total" });
  const results = new Slot(signal);
  const choice = { label: "" };

  const show = (/** @type {Partial<typeof query>} */ changes, offset = 0) => {
    Object.assign(query, changes);
    remember({ ...query, offset: offset || null });
    return results.load(async (signal) => {
      /** @type {Page<FrameItem>} */
      const page = await getJson(withQuery(path, { ...query, offset, limit: ROWS }), signal).catch(
        (error) => {
          if (!signal.aborted) total.value = "";
          throw error;
        },
      );
      total.value = counted(page.total, "frame");
      const nothing = page.total
        ? "The matches end before this page."
        : query.where
        ? "No frame matches."
        : "There are no frames yet. Drop a CON or XYZ file on this page.";
      return [
        panel(
          "Matches",
          pager(offset, page, (step) => show({}, Math.max(offset + step * ROWS, 0))),
          [
            page.items.length
              ? table(sortableColumns(query.sort, (sort) => show({ sort })), page.items)
              : note(nothing),
          ],
        ),
        page.total > 0 && fetchPanel(offers(path, query, offset), choice),
      ];
    });
  };

  const hint = "Elements, natoms, energy, fmax, formula or any metadata key";
  const filter = (/** @type {string} */ text) => show({ where: text || null });
  const box = liveInput({ label: "Where", hint, value: query.where, signal }, filter);
  const unique = h(
    "select",
    { "aria-label": "Copies" },
    Object.entries(UNIQUE).map(([value, words]) =>
      h("option", { value, selected: value === query.unique }, words)
    ),
  );
  unique.onchange = () => show({ unique: unique.value || null });
  const examples = EXAMPLES.map((text) =>
    h("button", { class: "chip", onclick: () => filter(box.value = text) }, text)
  );
  const scope = trajectory
    ? ["In ", nameLink(viewUrl("trajectory", { name: trajectory }), trajectory)]
    : "In every trajectory";
  await show({}, Math.max(wholeParam(params, "offset", 0), 0));
  return {
    title: "Frames",
    content: [
      heading("Frames", [scope], total),
      h("div", { class: "panel" }, [
        h("div", { class: "row where" }, h("label", { class: "row" }, "where", box), unique),
        h("div", { class: "row note" }, "A comma is AND and a bar is OR. Try", examples),
      ]),
      results.node,
    ],
  };
}
