// Files that are dropped on the page or chosen. They go on uploading while other views are shown.
import { currentPlace, withQuery } from "../core/address.js";
import { postFile, Problem } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { panel } from "../widgets/parts.js";
import { fileResult, followJob, progressBar, stateBadge } from "./job.js";

/** @import { Content } from "../core/types.js" */

const SUFFIXES = /(?<=.)\.(safetensors|npy|con|convel|xyz|extxyz)(\.(gz|zstd?))?$/i;

/** Sends "job" when an upload's job starts or ends. */
export const uploadEvents = new EventTarget();

const rows = h("ul", { class: "items", "aria-live": "polite" });
export const uploadList = panel("Uploads", null, rows);
uploadList.hidden = true;

// One at a time, since a browser has few connections and the views need some.
let queue = Promise.resolve();

/**
 * @param {File} file
 * @param {string} name
 * @param {boolean} replaces
 * @param {(...content: Content[]) => void} show
 */
async function ingest(file, name, replaces, show) {
  const url = withQuery("/v1/ingest", { name, if_exists: replaces ? "replace" : null });
  const reply = await postFile(url, file, (sent) => show("sending", progressBar(sent, file.size)));
  uploadEvents.dispatchEvent(new Event("job"));
  const job = await followJob(
    await reply.json(),
    new AbortController().signal,
    (job) => show(job.state, progressBar(job.progress.bytes_done, job.progress.bytes_total)),
  );
  uploadEvents.dispatchEvent(new Event("job"));
  const [result] = job.files ?? [];
  const words = result ? fileResult(result) : h("span", { class: "error" }, job.error);
  show(stateBadge(result?.status ?? job.state), h("span", {}, words));
}

/** @param {File} file */
function upload(file) {
  const row = h("li", { class: "row" });
  const show = (/** @type {Content[]} */ ...content) =>
    fill(row, h("code", {}, file.name), content);
  const name = h("input", { "aria-label": "Name", value: file.name.replace(SUFFIXES, "") });
  const start = (/** @type {boolean} */ replaces) => {
    show("waiting");
    queue = queue.then(() => ingest(file, name.value, replaces, show)).catch((error) => {
      const clashes = error instanceof Problem && error.status === 409;
      show(stateBadge("failed"), h("span", { class: "error" }, error.message), [
        name,
        h("button", { onclick: () => start(false) }, "Try again"),
        clashes && h("button", { onclick: () => start(true) }, "Replace"),
      ]);
    });
  };
  rows.append(row);
  uploadList.hidden = false;
  start(false);
}

export function uploadButton() {
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.onchange = () => {
    [...input.files ?? []].forEach(upload);
    input.value = "";
  };
  const title = "Or drop them anywhere on the page";
  return [
    h("button", { class: "primary", title, onclick: () => input.click() }, "Add files"),
    input,
  ];
}

export function acceptDrops() {
  const mark = (/** @type {boolean} */ isOver) =>
    document.body.classList.toggle("dropping", isOver);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || mark(false));
  addEventListener("drop", (event) => {
    mark(false);
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    [...event.dataTransfer.files].forEach(upload);
    if (currentPlace().path) location.hash = "#/";
  });
}
