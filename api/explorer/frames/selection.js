// Frames from the whole store, a trajectory or a dataset: a filter, its matches and its statistics.
import { encode, remember, rememberStep, viewUrl, wholeParam, withQuery } from "../core/address.js";
import { getJson, Problem } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted, fixed } from "../core/format.js";
import { fetchPanel } from "../widgets/fetching.js";
import { heading, liveInput, nameLink, note, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";
import { pager, table } from "../widgets/table.js";
import { datasetPanel } from "./dataset.js";
import { freezePanel } from "./freeze.js";
import { summaryPanels } from "./summary.js";
import { narrowed, quoted } from "./terms.js";

/** @import { Dataset, FrameItem, FrameStats, Page, Query, ViewMaker } from "../core/types.js" */

const ROWS = 25;
const EXAMPLES = ["Cu>2,H", "energy<-10", "natoms<=20|pbc=TTT", "forces,fmax<0.05", "!forces"];
const UNIQUE = { "": "Keep copies", true: "One of each text", structure: "One of each structure" };
const KEEP = { "": "the earliest", latest: "the latest" };

/** @param {FrameItem} item */
function frameUrl({ trajectory, frame, url }) {
  const [, dataset, index] = url.match(/^\/v1\/datasets\/(.*)\/frames\/(\d+)$/) ?? [];
  return dataset
    ? viewUrl("dataset", { name: decodeURIComponent(dataset), frame: index })
    : viewUrl("trajectory", { name: trajectory, frame });
}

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
      url: withQuery(path, { ...query, format: "extxyz", normalize: "true" }),
      file: "frames.xyz",
    },
    {
      label: "All matches as extended XYZ, as written",
      url: withQuery(path, { ...query, format: "extxyz" }),
      file: "frames.xyz",
    },
    {
      label: "All matches as CON",
      url: withQuery(path, { ...query, format: "con" }),
      file: "frames.con",
    },
    { label: "Statistics as JSON", url: withQuery(`${path}/stats`, query), file: "stats.json" },
  ];
}

/**
 * @param {string} label
 * @param {Record<string, string>} options
 * @param {string | null} chosen
 */
function picker(label, options, chosen) {
  return h(
    "select",
    { "aria-label": label },
    Object.entries(options).map(([value, words]) =>
      h("option", { value, selected: value === chosen }, words)
    ),
  );
}

/**
 * The keys that a dataset's body needs to select from the same frames.
 * @param {string | null} trajectory
 * @param {Dataset | null} dataset
 * @param {string | null} where
 */
function bodyScope(trajectory, dataset, where) {
  if (trajectory && /[*?]/.test(trajectory)) {
    throw new Error(
      "A name with * or ? would be taken for a glob. Freeze from all frames instead.",
    );
  }
  const own = trajectory && `trajectory=${quoted(trajectory)}`;
  return { dataset: dataset?.name, where: own ? narrowed(where, own) : where };
}

/** @type {ViewMaker} */
export async function framesView(params, signal) {
  const name = params.get("dataset");
  /** @type {Dataset | null} */
  const dataset = name ? await getJson(`/v1/datasets/${encode(name)}`, signal) : null;
  const trajectory = dataset ? null : params.get("trajectory");
  const parent = dataset?.url ?? (trajectory ? `/v1/trajectories/${encode(trajectory)}` : "/v1");
  const path = `${parent}/frames`;
  const query = {
    where: params.get("where"),
    unique: params.get("unique"),
    keep: params.get("keep"),
    sort: params.get("sort"),
  };
  const total = h("output", { class: "total" });
  const [results, summary] = [new Slot(signal), new Slot(signal)];
  const freezing = freezePanel(() => ({
    ...query,
    ...bodyScope(trajectory, dataset, query.where),
  }));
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
      freezing.hidden = !page.total;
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

  const narrow = (/** @type {string} */ terms) => {
    box.value = narrowed(query.where, terms);
    rememberStep({ where: box.value, offset: null });
    select({ where: box.value });
  };
  const summarise = () =>
    summary.load(async (signal) => {
      /** @type {FrameStats | null} */
      const stats = await getJson(withQuery(`${path}/stats`, query), signal).catch((error) => {
        // The matches report a bad selection, and a token that was declined.
        if (error instanceof Problem && [400, 401, 404].includes(error.status)) return null;
        throw error;
      });
      return stats?.frames ? summaryPanels(stats, narrow) : null;
    });
  const select = (/** @type {Partial<typeof query>} */ changes) => {
    show(changes);
    summarise();
  };

  const hint = "Elements, natoms, energy, fmax, formula or any metadata key";
  const filter = (/** @type {string} */ text) => select({ where: text || null });
  const box = liveInput({ label: "Where", hint, value: query.where, signal }, filter);
  const unique = picker("Copies", UNIQUE, query.unique);
  const keep = picker("Which copy", KEEP, query.keep);
  keep.hidden = !unique.value;
  unique.onchange = keep.onchange = () => {
    keep.hidden = !unique.value;
    select({ unique: unique.value || null, keep: unique.value && keep.value || null });
  };
  const examples = EXAMPLES.map((text) =>
    h("button", { class: "chip", onclick: () => filter(box.value = text) }, text)
  );
  const scope = dataset
    ? ["In the dataset ", nameLink(viewUrl("dataset", { name }), dataset.name)]
    : trajectory
    ? ["In ", nameLink(viewUrl("trajectory", { name: trajectory }), trajectory)]
    : "In every trajectory";
  await show({}, Math.max(wholeParam(params, "offset", 0), 0));
  summarise();
  return {
    title: "Frames",
    content: [
      heading("Frames", [scope], total),
      h("div", { class: "panel" }, [
        h("div", { class: "row where" }, h("label", { class: "row" }, "where", box), unique, keep),
        h("div", { class: "row note" }, "A comma is AND and a bar is OR. Try", examples),
      ]),
      h("div", { class: "halves" }, [
        h("div", {}, dataset && datasetPanel(dataset), results.node, freezing),
        h("div", {}, summary.node),
      ]),
    ],
  };
}
