// How to take away what a view shows: downloads, and lines of curl and Python.
import { withQuery } from "../core/address.js";
import { getHeaders, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { hasToken } from "../core/token.js";
import { panel } from "./parts.js";
import { problemNote } from "./slot.js";

/**
 * @typedef {object} Offer
 * @property {string} label
 * @property {string} url
 * @property {string} file The name to save it under.
 */

const LIST_LIMIT = { usual: 1000, most: 100_000 };

/** @param {string} dtype */
export function numpyLacks(dtype) {
  return /^(BF16|F[468](_|$))/.test(dtype);
}

/**
 * Asks for all of a list in one page, or says in the label that it does not.
 * @param {Offer} offer
 * @param {number} items At least as many as the list has.
 * @returns {Offer}
 */
export function wholeList({ label, url, file }, items) {
  const { usual, most } = LIST_LIMIT;
  return {
    label: items > most ? `${label}, up to ${count(most)}` : label,
    url: withQuery(url, { limit: items > usual ? most : null }),
    file,
  };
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
  // Without -f, curl would save an error under the file's name.
  const output = file.endsWith(".json") ? "" : ` -f -o ${file}`;
  return `curl${token} '${location.origin}${url}'${output}`;
}

/**
 * The client takes a token from SLABD_TOKEN, as the curl line does.
 * @param {Offer} offer
 */
function pythonLines({ url }) {
  return `import slabd\nserver = slabd.connect("${location.origin}")\ndata = server.get("${url}")`;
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
 * @param {{ label: string }} [choice] Holds the chosen offer, for a panel that is made again.
 */
export function fetchPanel(offers, choice = { label: "" }) {
  const lines = h("div");
  const options = offers.map(({ label }) =>
    h("option", { selected: label === choice.label }, label)
  );
  const select = h("select", { "aria-label": "What to fetch" }, options);
  const button = h("button", { class: "primary" }, "Download");
  const choose = () => {
    const offer = offers[select.selectedIndex];
    fill(lines, snippet("curl", curlLine(offer)), snippet("Python", pythonLines(offer)));
  };
  select.onchange = () => {
    choice.label = select.value;
    choose();
  };
  button.onclick = async () => {
    choose();
    button.textContent = "Fetching…";
    await download(offers[select.selectedIndex]).catch((error) =>
      lines.prepend(problemNote(error))
    );
    button.textContent = "Download";
  };
  choose();
  return panel("Fetch", h("div", { class: "row picker" }, select, button), lines);
}
