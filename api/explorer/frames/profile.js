// Plots of the energy and the largest force along a trajectory. A long one is sampled, and can be
// zoomed until every frame shows.
import { remember, wholeParam, withQuery } from "../core/address.js";
import { getJson } from "../core/api.js";
import { h, pointerShare, svg } from "../core/dom.js";
import { count, digitsFor, figure } from "../core/format.js";
import { note, panel } from "../widgets/parts.js";
import { Slot } from "../widgets/slot.js";

/** @import { FrameItem, Page, Trajectory } from "../core/types.js" */

const MOST_POINTS = 500;
const DOTS_UP_TO = 60;
const ZOOM = 10;
const SERIES = /** @type {const} */ ([["energy", "Energy"], ["fmax", "Largest force"]]);

/**
 * @param {FrameItem[]} items
 * @param {typeof SERIES[number]} series
 * @param {(frame: number) => number} across From 0 to 100.
 * @param {(frame: number) => void} onPick
 */
function plot(items, [key, title], across, onPick) {
  const values = items.map((item) => Number(item[key] ?? NaN));
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return null;
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const digits = digitsFor(low, high, 4);
  const points = values.map((value, i) =>
    Number.isFinite(value) &&
    `${across(items[i].frame)},${high > low ? 100 * (high - value) / (high - low) : 50}`
  );
  const isDot = (/** @type {number} */ i) =>
    items.length <= DOTS_UP_TO || !points[i - 1] && !points[i + 1];
  const line = points.map((point, i) => point ? `${points[i - 1] ? "L" : "M"}${point}` : "").join(
    "",
  );
  const dots = points.map((point, i) => point && isDot(i) ? `M${point}h0` : "").join("");
  const marker = svg("path", { class: "marker" });
  const picture = svg("svg", {
    viewBox: "0 0 100 100",
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": title,
  }, [
    marker,
    svg("path", { class: "line", d: line }),
    svg("path", { class: "dots", d: dots }),
  ]);
  const readout = h("span", { class: "note end" });
  const nearest = (/** @type {MouseEvent} */ event) =>
    items[Math.round(pointerShare(event, picture)[0] * (items.length - 1))];
  picture.onpointermove = (event) => {
    const item = nearest(event);
    readout.textContent = `frame ${item.frame}: ${figure(item[key], digits + 1)}`;
  };
  picture.onpointerleave = () => readout.textContent = "";
  picture.onclick = (event) => onPick(nearest(event).frame);
  const ticks = (/** @type {string} */ kind, /** @type {string[]} */ labels) =>
    h("div", { class: `ticks ${kind}` }, labels.map((label) => h("span", {}, label)));
  const node = h("figure", { class: `plot ${key}` }, [
    h("figcaption", { class: "row" }, title, readout),
    ticks("down", [high, low].map((value) => figure(value, digits))),
    picture,
    ticks("across", [items[0], items[items.length - 1]].map((item) => count(item.frame))),
  ]);
  return { node, marker };
}

/**
 * @param {Trajectory} run
 * @param {URLSearchParams} params
 * @param {(frame: number) => void} onPick
 * @param {AbortSignal} signal
 */
export function profile(run, params, onPick, signal) {
  const slot = new Slot(signal);
  let current = 0;
  let drawMarks = () => {};

  /** @param {number} from @param {number} span */
  const show = (from, span) => {
    span = Math.min(Math.max(span, 2), run.frames);
    from = Math.min(Math.max(from, 0), run.frames - span);
    const isWhole = span === run.frames;
    const step = Math.ceil(span / MOST_POINTS);
    remember({ from: isWhole ? null : from, span: isWhole ? null : span });
    slot.load(async (signal) => {
      const query = { slice: `${from}:${from + span}:${step}`, version: run.version };
      /** @type {Page<FrameItem>} */
      const { items } = await getJson(withQuery(`${run.url}/frames`, query), signal);
      const across = (/** @type {number} */ frame) =>
        100 * (frame - from) / ((items.length - 1) * step || 1);
      const plots = SERIES.map((series) => plot(items, series, across, onPick)).filter((each) =>
        each !== null
      );
      drawMarks = () => {
        const isInside = current >= from && current < from + span;
        for (const { marker } of plots) {
          marker.setAttribute("d", isInside ? `M${across(current)},-5v110` : "");
        }
      };
      drawMarks();
      const closer = Math.max(Math.ceil(span / ZOOM), MOST_POINTS);
      return [
        h("div", { class: "plots" }, plots.map(({ node }) => node)),
        !plots.length && note("These frames have no energies or forces."),
        run.frames > MOST_POINTS && h("div", { class: "row note" }, [
          step > 1 ? `One frame in ${count(step)}` : "Every frame",
          h("button", {
            class: "end",
            "data-key": "in",
            onclick: () => show(current - (closer >> 1), closer),
          }, "Zoom to this frame"),
          !isWhole &&
          h("button", { "data-key": "out", onclick: () => show(0, run.frames) }, "Show all"),
        ]),
      ];
    });
  };

  const node = panel("Along the trajectory", null, slot.node);
  node.hidden = run.frames < 2;
  if (!node.hidden) show(wholeParam(params, "from", 0), wholeParam(params, "span", run.frames));
  const mark = (/** @type {number} */ frame) => {
    current = frame;
    drawMarks();
  };
  return { node, mark };
}
