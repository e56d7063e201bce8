// Makes elements. Strings only ever become text nodes or attribute values.

/** @import { Content } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes */

/**
 * @param {Element} parent
 * @param {Content} content
 */
export function append(parent, content) {
  if (typeof content === "string" || content instanceof Node) parent.append(content);
  else if (content) Array.from(content).forEach((each) => append(parent, each));
}

/**
 * @param {Element} parent
 * @param {...Content} content
 */
export function fill(parent, ...content) {
  parent.replaceChildren();
  append(parent, content);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens: `onclick` for "click".
 * @param {Content} content
 */
function dress(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  append(element, content);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Content} content
 */
export function h(tag, attributes = {}, ...content) {
  return dress(document.createElement(tag), attributes, content);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Content} content
 */
export function svg(tag, attributes = {}, ...content) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * Where the pointer is on an element, from 0 to just under 1 across and down.
 * @param {MouseEvent} event
 * @param {Element} element
 */
export function pointerShare(event, element) {
  const box = element.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]
    .map((share) => Math.min(Math.max(share, 0), 1 - 1e-9));
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
