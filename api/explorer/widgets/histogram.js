// A histogram. Weights and forces have thin tails, so the counts can be drawn as logarithms.
import { h, pointerShare, svg } from "../core/dom.js";
import { count, digitsFor, figure } from "../core/format.js";

/** @import { Histogram } from "../core/types.js" */

const HEIGHT = 100;
let isLogarithmic = false;

/**
 * @param {Histogram} histogram
 * @param {(bin: number) => void} [onPick] For a click on a bar, or above one.
 */
export function histogram({ edges, counts }, onPick) {
  const digits = digitsFor(edges[0], edges[counts.length], 3);
  const bars = counts.map((n, bin) =>
    svg("rect", { x: bin + 0.05, width: 0.9 }, [
      svg(
        "title",
        {},
        `${figure(edges[bin], digits + 2)} to ${figure(edges[bin + 1], digits + 2)}: ${count(n)}`,
      ),
    ])
  );
  const draw = () => {
    const scale = isLogarithmic ? Math.log1p : Number;
    const tallest = scale(Math.max(...counts));
    bars.forEach((bar, bin) => {
      const height = counts[bin] && Math.max(HEIGHT * scale(counts[bin]) / tallest, 1);
      bar.setAttribute("y", String(HEIGHT - height));
      bar.setAttribute("height", String(height));
    });
  };
  const toggle = h("input", { type: "checkbox", checked: isLogarithmic });
  toggle.onchange = () => {
    isLogarithmic = toggle.checked;
    draw();
  };
  draw();
  const ticks = [0, 1, 2, 3, 4].map((quarter) => edges[Math.round(counts.length * quarter / 4)]);
  const viewBox = `0 0 ${counts.length} ${HEIGHT}`;
  const plot = svg(
    "svg",
    { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": "Histogram" },
    bars,
  );
  plot.onclick = (event) => {
    const bin = Math.floor(pointerShare(event, plot)[0] * counts.length);
    if (counts[bin]) onPick?.(bin);
  };
  return h("figure", { class: "histogram" }, [
    h("label", { class: "row note" }, toggle, "Log counts"),
    plot,
    h("div", { class: "ticks" }, ticks.map((edge) => h("span", {}, figure(edge, digits)))),
  ]);
}
