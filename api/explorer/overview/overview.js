// What the server holds, and what it is ingesting.
import { globOf, remember, viewUrl, withQuery } from "../core/address.js";
import { getJson, Problem } from "../core/api.js";
import { h, pause } from "../core/dom.js";
import { count, counted, size } from "../core/format.js";
import { fetchPanel, snippet, wholeList } from "../widgets/fetching.js";
import { badge, heading, liveInput, nameLink, note, panel } from "../widgets/parts.js";
import { PagedList, table } from "../widgets/table.js";
import { isActive, jobList } from "./job.js";
import { uploadButton, uploadEvents, uploadList } from "./uploads.js";

/** @import { Cache, Dataset, Entry, Job, Model, Page, Trajectory, ViewMaker } from "../core/types.js" */
/** @import { Column } from "../widgets/table.js" */

const ROWS = 15;
const JOBS_URL = "/v1/jobs?limit=5";
const POLL = { busy: 500, idle: 5000 };

/**
 * @param {string} view
 * @param {Entry & { missing?: boolean }} entry
 */
function nameCell(view, { name, error, missing }) {
  return [
    nameLink(viewUrl(view, { name }), name),
    missing && badge("file is gone", "warn"),
    error && badge(error, "bad"),
  ];
}

/** @type {Column<Entry>} */
const SIZE = { title: "Size", kind: "number", cell: (entry) => size(entry.bytes ?? 0) };

/** @type {Column<Model>[]} */
const MODELS = [
  { title: "Name", cell: (model) => nameCell("model", model) },
  { title: "Tensors", kind: "number", cell: (model) => count(model.tensors ?? 0) },
  SIZE,
];

/** @type {Column<Trajectory>[]} */
const TRAJECTORIES = [
  { title: "Name", cell: (run) => nameCell("trajectory", run) },
  { title: "Format", kind: "minor", cell: (run) => run.format },
  { title: "Frames", kind: "number", cell: (run) => count(run.frames ?? 0) },
  SIZE,
];

/** @type {Column<Dataset>[]} */
const DATASETS = [
  { title: "Name", cell: ({ name }) => nameLink(viewUrl("frames", { dataset: name }), name) },
  { title: "Description", kind: "minor", cell: ({ description }) => description?.slice(0, 100) },
  { title: "Frames", kind: "number", cell: (dataset) => count(dataset.frames ?? 0) },
];

/** @type {Column<Cache>[]} */
const CACHES = [
  { title: "Name", cell: ({ name, error }) => [name, error && badge(error, "bad")] },
  { title: "Samples", kind: "number", cell: (cache) => count(cache.samples ?? 0) },
  { title: "Hits", kind: "number minor", cell: (cache) => count(cache.hits ?? 0) },
  { title: "Misses", kind: "number minor", cell: (cache) => count(cache.misses ?? 0) },
  SIZE,
];

/**
 * @template T
 * @param {string} title
 * @param {string} path
 * @param {Column<T>[]} columns
 * @param {AbortSignal} signal
 */
function entryList(title, path, columns, signal) {
  const total = h("span", { class: "note" });
  /** @type {PagedList<T>} */
  const list = new PagedList(signal, (page) => {
    total.textContent = count(page.total);
    return page.items.length ? table(columns, page.items) : note(`No ${title.toLowerCase()}.`);
  });
  return { path, list, node: panel(title, total, list.node) };
}

/**
 * @param {string} path
 * @param {string | null} match
 * @param {number} total
 */
function listOffer(path, match, total) {
  const name = path.slice("/v1/".length);
  const url = withQuery(path, { match });
  return wholeList({ label: `List of ${name}`, url, file: `${name}.json` }, total);
}

function welcome() {
  return panel("Nothing here yet", null, [
    h("p", {}, "Drop a file of weights or frames on this page, or add one from a shell."),
    snippet("Upload", `curl '${location.origin}/v1/ingest?name=run&wait=true' -T run.xyz`),
    snippet("Folder", "slabd serve --data DIR"),
    snippet("Demo", "slabd demo demo && slabd serve --data demo"),
  ]);
}

/**
 * Calls back when the newest jobs have moved on. It outlasts a restart of the server, but does not
 * go on asking for a token that the user has declined to give.
 * @param {AbortSignal} signal
 * @param {Page<Job>} first
 * @param {(hasEnded: boolean) => Promise<unknown>} onChange
 */
async function watchJobs(signal, first, onChange) {
  const ended = (/** @type {Page<Job>} */ page) =>
    page.items.filter((job) => !isActive(job)).map((job) => job.id).join();
  let wake = () => {};
  uploadEvents.addEventListener("job", () => wake(), { signal });
  for (let last = first; !signal.aborted;) {
    const woken = new Promise((resolve) => wake = () => resolve(null));
    await Promise.race([woken, pause(last.items.some(isActive) ? POLL.busy : POLL.idle)]);
    if (document.hidden) continue;
    /** @type {Page<Job> | Problem} */
    const page = await getJson(JOBS_URL, signal).catch((error) => error);
    if (page instanceof Problem && page.status === 401) return;
    if (page instanceof Error) continue;
    if (JSON.stringify(page) !== JSON.stringify(last)) await onChange(ended(page) !== ended(last));
    last = page;
  }
}

/** @type {ViewMaker} */
export async function overviewView(params, signal) {
  /** @type {Page<Job>} */
  const firstJobs = await getJson(JOBS_URL, signal);
  const lists = [
    entryList("Models", "/v1/models", MODELS, signal),
    entryList("Trajectories", "/v1/trajectories", TRAJECTORIES, signal),
    entryList("Datasets", "/v1/datasets", DATASETS, signal),
    entryList("Sample caches", "/v1/caches", CACHES, signal),
  ];
  const jobs = jobList(signal);
  const empty = welcome();
  const summary = h("span");
  const fetching = h("div");
  const choice = { label: "" };
  /** @type {string | null} */
  let match = null;
  /** @type {number[]} */
  let totals = [];

  const offer = () =>
    fetching.replaceChildren(fetchPanel([
      ...lists.map(({ path }, at) => listOffer(path, match, totals[at] ?? 0)),
      listOffer("/v1/jobs", null, firstJobs.total),
    ], choice));
  const filter = (/** @type {string} */ text) => {
    match = globOf(text);
    remember({ q: text || null });
    offer();
    return Promise.all(
      lists.map(({ path, list }) => list.open(withQuery(path, { match, limit: ROWS }))),
    );
  };
  const recount = async () => {
    totals = await Promise.all(lists.map(async ({ path }) => {
      /** @type {Page<unknown>} */
      const page = await getJson(`${path}?limit=0`, signal);
      return page.total;
    }));
    offer();
    const [models, runs, datasets, caches] = totals;
    summary.textContent = `${counted(models, "model")} · ${
      counted(runs, "trajectory", "trajectories")
    }`;
    empty.hidden = totals.some(Boolean);
    lists[0].node.hidden = lists[1].node.hidden = !empty.hidden;
    lists[2].node.hidden = !datasets;
    lists[3].node.hidden = !caches;
  };

  const value = params.get("q");
  await Promise.all([filter(value ?? ""), recount(), jobs.open(JOBS_URL)]);
  watchJobs(
    signal,
    firstJobs,
    (hasEnded) =>
      Promise.allSettled([
        jobs.refresh(),
        ...hasEnded ? [recount(), ...lists.map(({ list }) => list.refresh())] : [],
      ]),
  );

  const box = liveInput({ label: "Filter by name", hint: "Filter by name", value, signal }, filter);
  return {
    title: "Overview",
    content: [
      heading("Overview", [summary], h("div", { class: "row" }, box, uploadButton())),
      uploadList,
      h("div", { class: "halves" }, [
        h("div", {}, empty, lists.map(({ node }) => node)),
        h("div", {}, panel("Jobs", null, jobs.node), fetching),
      ]),
    ],
  };
}
