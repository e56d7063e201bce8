// How to take away what a view shows: downloads, and lines of curl and Python.
import { getHeaders, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { hasToken } from "../core/token.js";
import { panel } from "./parts.js";
import { problemNote } from "./slot.js";

/**
 * @typedef {object} Offer
 * @property {string} label
 * @property {string} url
 * @property {string} file The name to save it under. Its suffix says how Python reads it.
 * @property {string[]} [dtypes] Those in it, if NumPy may lack some.
 */

/** @type {Record<string, { imports: string[], read: string }>} */
const READERS = {
  json: { imports: ["import json"], read: "data = json.load(reply)" },
  npy: {
    imports: ["import io", "import numpy as np"],
    read: "data = np.load(io.BytesIO(reply.read()))",
  },
  safetensors: {
    imports: ["from safetensors.numpy import load"],
    read: "data = load(reply.read())",
  },
};
const TORCH_READER = { ...READERS.safetensors, imports: ["from safetensors.torch import load"] };
const BYTES_READER = { imports: [], read: "data = reply.read()" };

/** @param {string} dtype */
export function numpyLacks(dtype) {
  return /^(BF16|F[468](_|$))/.test(dtype);
}

/**
 * A file's name that needs no quotes in a shell.
 * @param {string} name
 * @param {string} suffix
 */
export function fileName(name, suffix) {
  return `${name.replace(/[^\w.-]+/g, "_").replace(/^[.-]+/, "").slice(-120) || "data"}.${suffix}`;
}

/** @param {Offer} offer */
function curlLine({ url, file }) {
  const token = hasToken() ? ' -H "Authorization: Bearer $SLABD_TOKEN"' : "";
  return `curl${token} '${location.origin}${url}'${file.endsWith(".json") ? "" : ` -o ${file}`}`;
}

/** @param {Offer} offer */
function pythonLines({ url, file, dtypes }) {
  const { imports, read } = dtypes?.some(numpyLacks)
    ? TORCH_READER
    : READERS[file.slice(file.lastIndexOf(".") + 1)] ?? BYTES_READER;
  const opening = hasToken()
    ? [
      "import os",
      "from urllib.request import Request, urlopen",
      'headers = {"Authorization": "Bearer " + os.environ["SLABD_TOKEN"]}',
      `reply = urlopen(Request("${location.origin}${url}", headers=headers))`,
    ]
    : ["from urllib.request import urlopen", `reply = urlopen("${location.origin}${url}")`];
  return [...imports, ...opening, read].join("\n");
}

/**
 * @param {string} language
 * @param {string} text
 */
export function snippet(language, text) {
  const code = h("pre", { "data-language": language }, text);
  const button = h("button", { "aria-label": `Copy ${language}` }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page on plain HTTP has no clipboard, unless it is on localhost.
      getSelection()?.selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => button.textContent = "Copy", 1500);
  };
  return h("div", { class: "snippet" }, h("span", { class: "note" }, language), code, button);
}

/**
 * A link cannot carry a token, so with one the file passes through the page.
 * @param {Offer} offer
 */
async function download({ url, file }) {
  await getHeaders(url);
  const href = hasToken() ? URL.createObjectURL(await (await request(url)).blob()) : url;
  h("a", { href, download: file }).click();
  if (href !== url) setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {Offer[]} offers
 * @param {{ index: number }} [choice] Holds the chosen offer, for a panel that is made again.
 */
export function fetchPanel(offers, choice = { index: 0 }) {
  const lines = h("div");
  const options = offers.map(({ label }, index) =>
    h("option", { selected: index === choice.index }, label)
  );
  const select = h("select", { "aria-label": "What to fetch" }, options);
  const button = h("button", { class: "primary" }, "Download");
  const choose = () => {
    const offer = offers[choice.index = select.selectedIndex];
    fill(lines, snippet("curl", curlLine(offer)), snippet("Python", pythonLines(offer)));
  };
  select.onchange = choose;
  button.onclick = async () => {
    choose();
    button.textContent = "Fetching…";
    await download(offers[choice.index]).catch((error) => lines.prepend(problemNote(error)));
    button.textContent = "Download";
  };
  choose();
  return panel("Fetch", h("div", { class: "row" }, select, button), lines);
}
