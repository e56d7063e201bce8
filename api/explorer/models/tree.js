// The names of a model's tensors, read a level and a page at a time.
import { globOf, remember, viewUrl, withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { append, h } from "../core/dom.js";
import { count, counted, shape, size } from "../core/format.js";
import { liveInput, nameText, note } from "../widgets/parts.js";
import { problemNote, Slot } from "../widgets/slot.js";

/** @import { Model, Page, Tensor, TensorGroup } from "../core/types.js" */
/** @typedef {Tensor | TensorGroup} Branch */

const PAGE = 500;
const OPEN_GROUPS_UP_TO = 6;
const NATURAL = new Intl.Collator("en", { numeric: true });

/** @param {Branch} branch */
const nameOf = (branch) => "prefix" in branch ? branch.prefix : branch.name;

/**
 * Up and down move between the rows on show; right and left open and close a group.
 * @param {HTMLElement} tree
 * @param {KeyboardEvent} event
 */
function move(tree, event) {
  if (event.altKey || event.metaKey) return;
  const rows = [...tree.querySelectorAll("input, summary, a, button")].filter((row) =>
    row.checkVisibility()
  );
  const row = /** @type {HTMLElement} */ (event.target);
  const group = row.closest("details");
  /** @type {Element | null | undefined} */
  let next;
  if (event.key === "ArrowDown") next = rows[rows.indexOf(row) + 1];
  else if (event.key === "ArrowUp") next = rows[rows.indexOf(row) - 1];
  else if (event.key === "ArrowRight" && group) group.open = true;
  else if (event.key === "ArrowLeft" && group) {
    if (row.matches("summary") && group.open) group.open = false;
    else next = row.closest("ul")?.previousElementSibling;
  } else return;
  event.preventDefault();
  if (next instanceof HTMLElement) next.focus();
}

/**
 * @param {Model} model
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
export function tensorTree(model, params, signal) {
  const slot = new Slot(signal);
  let search = params.get("q") ?? "";
  let selected = params.get("tensor");
  let keepsSelectedInSight = true;

  // Not scrollIntoView(), which would move the page too.
  const reveal = () => {
    const row = slot.node.querySelector("[aria-current]")?.getBoundingClientRect();
    const { top, bottom } = slot.node.getBoundingClientRect();
    if (!keepsSelectedInSight || !row?.height || row.bottom > top + 1 && row.top < bottom - 1) {
      return;
    }
    slot.node.scrollTop += row.top - (top + bottom) / 2;
  };

  /** @param {Branch} branch @param {string} parent @param {string} detail */
  const cells = (branch, parent, detail) => [
    h("span", { class: "name" }, nameText(nameOf(branch).slice(parent.length))),
    h("span", { class: "note" }, detail, h("span", { class: "size" }, size(branch.bytes))),
  ];

  /** @param {Tensor} tensor @param {string} parent */
  const leaf = (tensor, parent) =>
    h("a", {
      href: viewUrl("model", { name: model.name, tensor: tensor.name, q: search || null }),
      "data-name": tensor.name,
      "aria-current": tensor.name === selected && "true",
    }, cells(tensor, parent, `${shape(tensor.shape)} ${tensor.dtype}`));

  /** @param {TensorGroup} group @param {string} parent @param {AbortSignal} signal */
  const folder = (group, parent, signal) => {
    const list = h("ul");
    const title = h("summary", {}, cells(group, parent, counted(group.tensors, "tensor")));
    const details = h("details", { "data-prefix": group.prefix }, title, list);
    let isRead = false;
    details.ontoggle = async () => {
      if (isRead || !details.open) return;
      isRead = true;
      list.replaceChildren();
      isRead = await extend(list, urlOf(group.prefix), group.prefix, signal) !== null;
    };
    details.open = Boolean(selected?.startsWith(group.prefix));
    return details;
  };

  /** @param {string} prefix */
  const urlOf = (prefix) =>
    withQuery(`${model.url}/tensors`, {
      ...search ? { match: globOf(search) } : { under: prefix },
      limit: PAGE,
      version: model.version,
    });

  /**
   * Adds a page to a list, and returns how many branches there are in all, or null if it failed.
   * @param {HTMLElement} list @param {string} url @param {string} parent @param {AbortSignal} signal
   */
  const extend = async (list, url, parent, signal) => {
    /** @type {Page<Branch>} */
    let page;
    try {
      page = await getJson(url, signal);
    } catch (error) {
      list.append(h("li", {}, problemNote(error)));
      return null;
    }
    const { items, next, total } = page;
    // Sorting one page of several would hide that there are gaps in its numbers.
    if (total <= PAGE) items.sort((a, b) => NATURAL.compare(nameOf(a), nameOf(b)));
    for (const item of items) {
      const row = "prefix" in item ? folder(item, parent, signal) : leaf(item, parent);
      if (row instanceof HTMLDetailsElement && !parent && total <= OPEN_GROUPS_UP_TO) {
        row.open = true;
      }
      list.append(h("li", {}, row));
    }
    const shown = list.childElementCount;
    const more = h("button", {}, `Show more of ${count(total - shown)}`);
    more.onclick = async () => {
      more.parentElement?.remove();
      await extend(list, next ?? url, parent, signal);
      /** @type {HTMLElement | null} */ (list.children[shown].querySelector("a, summary"))?.focus();
    };
    append(list, next && h("li", {}, more));
    requestAnimationFrame(reveal);
    return total;
  };

  const show = () =>
    slot.load(async (signal) => {
      const list = h("ul");
      const total = await extend(list, urlOf(""), "", signal);
      const words = search ? counted(total ?? 0, "match", "matches") : "There are no tensors.";
      return [total !== null && (search || !total) && note(words), list];
    });

  const hint = "Search, or a glob such as *.bias";
  const box = liveInput({ label: "Search tensors", hint, value: search, signal }, (text) => {
    search = text;
    remember({ q: text || null });
    show();
  });
  const node = h("nav", { class: "panel tree", "aria-label": "Tensors" }, box, slot.node);
  node.onkeydown = (event) => move(node, event);
  for (const type of ["keydown", "pointerdown", "wheel"]) {
    node.addEventListener(type, () => keepsSelectedInSight = false, { passive: true });
  }
  show();

  /** @param {URLSearchParams} params */
  const follow = (params) => {
    const [name, text] = [params.get("tensor"), params.get("q") ?? ""];
    selected = name;
    keepsSelectedInSight = true;
    if (text !== search) {
      box.value = search = text;
      show();
    }
    for (const link of node.querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.name === name ? "true" : null;
    }
    for (const group of node.querySelectorAll("details")) {
      group.open ||= Boolean(name?.startsWith(group.dataset.prefix ?? ""));
    }
    reveal();
  };
  return { node, follow };
}
