// URLs: those of the API, and those of views, which are `#/PATH?QUERY`.

/** @import { Query } from "./types.js" */

/**
 * Stays readable, and is safe between a shell's or Python's quotes.
 * @param {string} text
 */
export function encode(text) {
  return encodeURIComponent(text).replaceAll("'", "%27");
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== null && value !== undefined)
    .map(([name, value]) => `${name}=${encode(String(value))}`)
    .join("&")
    .replace(/%(2C|2F|3A)/g, decodeURIComponent);
  return pairs ? `${path}${path.includes("?") ? "&" : "?"}${pairs}` : path;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function viewUrl(path, query = {}) {
  return withQuery(`#/${path}`, query);
}

export function currentPlace() {
  const [, path, query] = location.hash.match(/^#\/?([^?]*)\??(.*)$/) ?? ["", "", ""];
  return { path, params: new URLSearchParams(query) };
}

/** @param {Query} changes */
function currentUrlWith(changes) {
  const { path, params } = currentPlace();
  return viewUrl(path, { ...Object.fromEntries(params), ...changes });
}

/**
 * Writes the state of the current view into its URL, without adding to the history.
 * @param {Query} changes
 */
export function remember(changes) {
  history.replaceState(history.state, "", currentUrlWith(changes));
}

/**
 * As remember(), for a step that Back should undo.
 * @param {Query} changes
 */
export function rememberStep(changes) {
  const url = currentUrlWith(changes);
  if (url !== currentUrlWith({})) history.pushState(null, "", url);
}

/**
 * Keeps in `history.state` what Back should restore but a shared URL should not hold.
 * @param {string} key
 * @param {unknown} value
 */
export function keep(key, value) {
  history.replaceState({ ...history.state, [key]: value }, "");
}

/**
 * @param {URLSearchParams} params
 * @param {string} name
 * @param {number} otherwise For one that is absent, or no whole number.
 */
export function wholeParam(params, name, otherwise) {
  const text = params.get(name) ?? "";
  return /^-?\d{1,15}$/.test(text) ? Number(text) : otherwise;
}

/**
 * The glob for what was typed into a search box: a plain word may be anywhere in a name.
 * @param {string} text
 */
export function globOf(text) {
  return !text ? null : /[*?]/.test(text) ? text : `*${text}*`;
}
