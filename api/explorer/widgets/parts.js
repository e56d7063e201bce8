// The small pieces that every view is made of.
import { h } from "../core/dom.js";

/** @import { Content } from "../core/types.js" */

const TYPING_PAUSE = 200;
const MOST_KEYS = 200;
const MOST_CHARACTERS = 2000;

/**
 * @param {string} title
 * @param {Content} tools Beside the title.
 * @param {...Content} content
 */
export function panel(title, tools, ...content) {
  const head = h("div", { class: "head" }, h("h2", {}, title), tools);
  return h("section", { class: "panel", "aria-label": title }, head, content);
}

/**
 * @param {Content} title
 * @param {Content[]} details
 * @param {Content} [tools]
 */
export function heading(title, details, tools) {
  const words = h(
    "div",
    {},
    h("h1", {}, title),
    note(details.map((each, i) => [i > 0 && " · ", each])),
  );
  return h("div", { class: "heading" }, words, tools);
}

/** @param {...Content} content */
export function note(...content) {
  return h("p", { class: "note" }, content);
}

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | "plain"} tone
 */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * A name that breaks after its separators when there is no room.
 * @param {string} name
 */
export function nameText(name) {
  return (name || "(no name)").split(/(?<=[./_])/).map((part) => [part, h("wbr")]);
}

/**
 * @param {string} href
 * @param {string} name Of a model, a tensor or a trajectory.
 */
export function nameLink(href, name) {
  return h("a", { class: "name", href }, nameText(name));
}

/**
 * @param {[string, Content][]} pairs
 * @param {"pairs" | "figures"} [layout] In rows, or side by side.
 */
export function facts(pairs, layout = "pairs") {
  const items = pairs.map(([key, value]) => h("div", {}, h("dt", {}, key), h("dd", {}, value)));
  return h("dl", { class: layout }, items);
}

/** @param {Record<string, unknown>} metadata */
export function metadataList(metadata) {
  const entries = Object.entries(metadata);
  const cut = (/** @type {string} */ text) =>
    text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
  if (!entries.length) return note("There is none.");
  return [
    facts(
      entries.slice(0, MOST_KEYS).map(([key, value]) => [
        key,
        h("code", {}, cut(typeof value === "string" ? value : JSON.stringify(value))),
      ]),
    ),
    entries.length > MOST_KEYS && note(`And ${entries.length - MOST_KEYS} more keys.`),
  ];
}

/**
 * A box that reports its text at Enter, or when the typing pauses.
 * @param {{ label: string, hint: string, value: string | null, signal: AbortSignal }} box
 * @param {(text: string) => void} onChange
 */
export function liveInput({ label, hint, value, signal }, onChange) {
  const input = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: hint,
    value: value ?? "",
    spellcheck: "false",
    autocomplete: "off",
    autocapitalize: "off",
  });
  let timer = 0;
  const report = () => signal.aborted || onChange(input.value.trim());
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(report, TYPING_PAUSE);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    clearTimeout(timer);
    report();
  };
  return input;
}
