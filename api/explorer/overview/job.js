// Ingest jobs: their progress, and what became of each file.
import { encode, viewUrl, withQuery } from "../core/address.js";
import { getJson, request } from "../core/api.js";
import { fill, h, pause } from "../core/dom.js";
import { count, counted, size, time } from "../core/format.js";
import { fetchPanel } from "../widgets/fetching.js";
import { badge, heading, nameLink, nameText, note, panel } from "../widgets/parts.js";
import { problemNote, Slot } from "../widgets/slot.js";
import { PagedList, table } from "../widgets/table.js";

/** @import { Job, JobFile, Page, ViewMaker } from "../core/types.js" */
/** @import { Column } from "../widgets/table.js" */

const ERRORS_SHOWN = 3;
const POLL = 400;

/** @type {Record<string, Parameters<typeof badge>[1]>} */
const TONES = { done: "good", ingested: "good", partial: "warn", failed: "bad" };

/** @param {string} state Of a job or a file. */
export function stateBadge(state) {
  return badge(state, TONES[state] ?? "plain");
}

/** @param {Job} job */
export function isActive(job) {
  return job.state === "queued" || job.state === "running";
}

/**
 * Reads a job until it has ended.
 * @param {Job} job
 * @param {AbortSignal} signal
 * @param {(job: Job) => void} onProgress
 */
export async function followJob(job, signal, onProgress) {
  while (isActive(job)) {
    onProgress(job);
    await pause(POLL);
    job = await getJson(job.url, signal);
  }
  return job;
}

/**
 * @param {number} done
 * @param {number} total
 */
export function progressBar(done, total) {
  const bar = h("progress", { max: total || 1, value: total ? done : undefined });
  return h("span", { class: "row note" }, bar, total > 0 && `${size(done)} of ${size(total)}`);
}

/** @param {Job} job */
function outcome(job) {
  if (isActive(job)) return progressBar(job.progress.bytes_done, job.progress.bytes_total);
  const parts = Object.entries(job.counts).filter(([, files]) => files);
  return parts.map(([status, files]) => `${count(files)} ${status}`).join(", ") || "No files";
}

/** @type {Record<string, string>} */
const SUFFIX_WORDS = { "": "without a suffix", "*": "of other kinds" };

/**
 * @param {Record<string, number>} skipped
 * @param {string} label
 */
function skippedNote(skipped, label = "Skipped") {
  const parts = Object.entries(skipped).map(
    ([suffix, files]) => `${count(files)} ${SUFFIX_WORDS[suffix] ?? suffix}`,
  );
  return parts.length > 0 && note(`${label}: ${parts.join(", ")}`);
}

/** @type {Map<string, HTMLElement>} Where each active job says why it was not cancelled. */
const refusals = new Map();

/** @param {Job} job */
function cancelButton(job) {
  const button = h("button", { "data-key": `cancel ${job.id}` }, "Cancel");
  const refusal = refusals.get(job.id) ?? h("div");
  button.onclick = () => {
    fill(refusal);
    request(job.url, undefined, "DELETE").catch((error) => fill(refusal, problemNote(error)));
  };
  if (!isActive(job)) {
    refusals.delete(job.id);
    return null;
  }
  refusals.set(job.id, refusal);
  return h("div", { class: "row" }, button, refusal);
}

/** @param {JobFile} file */
export function fileResult({ error, warnings, kind, name, frames, tensors }) {
  if (error) return h("span", { class: "error" }, error);
  return [
    kind && name !== undefined && nameLink(viewUrl(kind, { name }), name),
    frames !== undefined && ` · ${counted(frames, "frame")}`,
    tensors !== undefined && ` · ${counted(tensors, "tensor")}`,
    warnings?.map((warning) => h("p", { class: "warning" }, warning)),
  ];
}

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
async function jobItem(job, signal) {
  const url = withQuery(`${job.url}/files`, { status: "failed", limit: ERRORS_SHOWN });
  /** @type {Page<JobFile> | null} */
  const failed = job.counts.failed && !isActive(job) ? await getJson(url, signal) : null;
  const href = viewUrl("job", { id: job.id });
  return h("li", {}, [
    h("div", { class: "row" }, [
      h("a", { href }, `Job ${job.id}`),
      stateBadge(job.state),
      outcome(job),
      cancelButton(job),
      h("span", { class: "note end" }, time(job.created)),
    ]),
    job.error && h("p", { class: "error" }, job.error),
    skippedNote(job.skipped),
    failed?.items.map((file) => h("p", {}, h("code", {}, file.path), " ", fileResult(file))),
    failed?.next && h("a", { href }, `All ${count(failed.total)} failures`),
  ]);
}

/** @typedef {Page<Job> & { skipped_by_scan: Record<string, number> }} JobPage */

/** @param {AbortSignal} signal */
export function jobList(signal) {
  return new PagedList(signal, async (/** @type {Page<Job>} */ page, signal) => {
    const items = await Promise.all(page.items.map((job) => jobItem(job, signal)));
    const { skipped_by_scan: skipped } = /** @type {JobPage} */ (page);
    return [
      skippedNote(skipped, "The latest scan skipped"),
      items.length ? h("ul", { class: "items" }, items) : note("Nothing has been ingested."),
    ];
  });
}

/** @type {Column<JobFile>[]} */
const FILES = [
  { title: "File", kind: "path", cell: (file) => h("code", {}, nameText(file.path)) },
  { title: "Status", cell: (file) => stateBadge(file.status) },
  { title: "Result", cell: fileResult },
];

/** @type {ViewMaker} */
export async function jobView(params, signal) {
  /** @type {Job} */
  const first = await getJson(`/v1/jobs/${encode(params.get("id") ?? "")}`, signal);
  const title = `Job ${first.id}`;
  const head = new Slot(signal);
  const showHead = (/** @type {Job} */ job) =>
    head.load(() => [
      heading([title, stateBadge(job.state)], [
        outcome(job),
        counted(job.ranks, "rank"),
        time(job.created),
      ], cancelButton(job)),
      job.error && problemNote(job.error),
      skippedNote(job.skipped),
    ]);
  const files = new Slot(signal);
  files.load(async (signal) => {
    showHead(await followJob(first, signal, showHead));
    const list = new PagedList(
      signal,
      (/** @type {Page<JobFile>} */ page) =>
        page.total ? table(FILES, page.items) : note("There are none."),
    );
    await list.open(`${first.url}/files?limit=100`);
    return h("div", { class: "files" }, list.node);
  });
  const offer = { label: "The job as JSON", url: first.url, file: `job-${first.id}.json` };
  return { title, content: [head.node, panel("Files", null, files.node), fetchPanel([offer])] };
}
