// Finds the most notable tensors in a list that comes in order of name. Each page makes the server
// read tensors, so it stops after a while unless told to go on.
import { withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { note } from "../widgets/parts.js";
import { keepingFocus, problemNote, untilReleased } from "../widgets/slot.js";

/** @import { Content, Page, Query } from "../core/types.js" */

const KEPT = 200;
const UNASKED = { tensors: 10_000, milliseconds: 5000 };
const PAGE = { first: 8, most: 5000, milliseconds: 250 };

/**
 * @template T
 * @typedef {object} Ranking
 * @property {string} path
 * @property {Query} query
 * @property {(item: T) => string} kindOf Items are counted by kind.
 * @property {(item: T) => number[] | null} rankOf The highest comes first; null is not listed.
 * @property {(top: T[], kinds: Map<string, number>) => Content} render
 */

/**
 * @param {number[]} a
 * @param {number[]} b
 */
function highestFirst(a, b) {
  const at = a.findIndex((value, i) => value !== b[i]);
  return at < 0 ? 0 : b[at] - a[at];
}

/**
 * @template T
 * @param {Ranking<T>} ranking
 * @param {AbortSignal} signal
 */
export function rankTensors({ path, query, kindOf, rankOf, render }, signal) {
  const node = h("div", {}, note("Reading…"));
  const kinds = new Map();
  /** @type {{ item: T, rank: number[] }[]} */
  let top = [];
  let [seen, total, listed, limit] = [0, 0, 0, PAGE.first];
  /** @type {string | null} */
  let cursor = null;
  let goesOn = () => false;

  const readPage = async () => {
    const began = performance.now();
    /** @type {Page<T>} */
    const page = await getJson(withQuery(path, { ...query, limit, cursor }), signal);
    if (performance.now() - began < PAGE.milliseconds) limit = Math.min(limit * 3, PAGE.most);
    for (const item of page.items) {
      const [kind, rank] = [kindOf(item), rankOf(item)];
      kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
      if (!rank) continue;
      top.push({ item, rank });
      listed++;
    }
    top = top.sort((a, b) => highestFirst(a.rank, b.rank)).slice(0, KEPT);
    [seen, total] = [seen + page.items.length, page.total];
    cursor = page.next && new URL(page.next, location.href).searchParams.get("cursor");
  };

  /** @param {boolean} isReading */
  const draw = (isReading) =>
    keepingFocus(node, () => {
      const onclick = () => isReading ? goesOn = () => false : read(() => true);
      fill(node, [
        cursor && h("div", { class: "row partial" }, [
          h("progress", { value: seen, max: total }),
          `Only ${count(seen)} of ${counted(total, "tensor")} so far`,
          h("button", { "data-key": "read", onclick }, isReading ? "Stop" : "Read the rest"),
        ]),
        render(top.map(({ item }) => item), kinds),
        listed > KEPT && note(`The first ${KEPT} of ${count(listed)}.`),
      ]);
    });

  /** @param {() => boolean} condition */
  const read = async (condition) => {
    goesOn = condition;
    try {
      do {
        if (seen) draw(true);
        await readPage();
        await untilReleased(node);
      } while (cursor && goesOn());
      draw(false);
    } catch (error) {
      if (seen) draw(false);
      else fill(node);
      node.prepend(problemNote(error));
    }
  };

  const deadline = performance.now() + UNASKED.milliseconds;
  read(() => seen < UNASKED.tensors && performance.now() < deadline);
  return node;
}
