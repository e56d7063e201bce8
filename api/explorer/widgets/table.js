// Tables, and the paging of the API's lists.
import { keep } from "../core/address.js";
import { getJson } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { Slot } from "./slot.js";

/** @import { Content, Page } from "../core/types.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {Content} title
 * @property {(item: T) => Content} cell
 * @property {string} [kind] "number" is set to the right, and "minor" goes when there is no room.
 */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 */
export function table(columns, items) {
  const titles = columns.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, title));
  const rows = items.map((item) =>
    h("tr", {}, columns.map(({ cell, kind }) => h("td", { class: kind }, cell(item))))
  );
  const whole = h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows));
  return h("div", { class: "scroll" }, whole);
}

/**
 * @param {number} offset
 * @param {Page<unknown>} page
 * @param {(step: number) => void} turn Takes -1 or 1.
 */
export function pager(offset, page, turn) {
  if (!offset && !page.next) return null;
  // A disabled button would drop the keyboard's focus on the last page.
  const button = (/** @type {string} */ label, /** @type {number} */ step, able = true) =>
    h("button", {
      "data-key": label,
      "aria-disabled": String(!able),
      onclick: () => able && turn(step),
    }, label);
  const last = offset + page.items.length;
  return h("div", { class: "pager" }, [
    last > offset && `${count(offset + 1)}–${count(last)} of ${count(page.total)}`,
    button("Previous", -1, offset > 0),
    button("Next", 1, page.next !== null),
  ]);
}

/**
 * A list that is read a page at a time, by its cursors.
 * @template T
 */
export class PagedList {
  #slot;
  #render;
  /** @type {{ url: string, offset: number }[]} */
  #trail = [];

  /**
   * @param {AbortSignal} signal
   * @param {(page: Page<T>, signal: AbortSignal) => Content | Promise<Content>} render
   */
  constructor(signal, render) {
    this.#slot = new Slot(signal);
    this.#render = render;
    this.node = this.#slot.node;
  }

  /**
   * Starts at the first page, or after Back at the page that was left.
   * @param {string} url
   */
  open(url) {
    return this.#show(history.state?.[url] ?? [{ url, offset: 0 }]);
  }

  refresh() {
    return this.#show(this.#trail);
  }

  /** @param {{ url: string, offset: number }[]} trail The pages up to the one to show. */
  #show(trail) {
    this.#trail = trail;
    const { url, offset } = trail[trail.length - 1];
    return this.#slot.load(async (signal) => {
      /** @type {Page<T>} */
      const page = await getJson(url, signal);
      const next = { url: page.next ?? url, offset: offset + page.items.length };
      const turn = (/** @type {number} */ step) => {
        this.#show(step > 0 ? [...trail, next] : trail.slice(0, -1));
        keep(trail[0].url, this.#trail);
      };
      return [await this.#render(page, signal), pager(offset, page, turn)];
    });
  }
}
