// Shows the view that the address names.
import { currentPlace, keep } from "./core/address.js";
import { h } from "./core/dom.js";
import { datasetView } from "./frames/dataset.js";
import { framesView } from "./frames/selection.js";
import { trajectoryView } from "./frames/trajectory.js";
import { compareView } from "./models/compare.js";
import { modelView } from "./models/model.js";
import { jobView } from "./overview/job.js";
import { overviewView } from "./overview/overview.js";
import { acceptDrops } from "./overview/uploads.js";
import { referenceView } from "./reference/reference.js";
import { Slot } from "./widgets/slot.js";

/** @import { View, ViewMaker } from "./core/types.js" */

/** @type {Map<string, ViewMaker>} */
const VIEWS = new Map(Object.entries({
  "": overviewView,
  job: jobView,
  model: modelView,
  compare: compareView,
  frames: framesView,
  trajectory: trajectoryView,
  dataset: datasetView,
  api: referenceView,
}));

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const slot = new Slot(new AbortController().signal);
/** @type {{ path: string, view: View } | null} */
let shown = null;

/** @returns {View} */
const unknownView = () => ({
  title: "No such page",
  content: [h("h1", {}, "No such page"), h("a", { href: "#/" }, "Go to the overview")],
});

async function show() {
  const { path, params } = currentPlace();
  if (shown?.path === path && shown.view.follow?.(params)) return;
  shown = null;
  document.title = "slabd";
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${path}` ? "page" : null;
  }
  await slot.load(async (signal) => {
    const view = await (VIEWS.get(path) ?? unknownView)(params, signal);
    signal.throwIfAborted();
    shown = { path, view };
    document.title = `${view.title} · slabd`;
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
    return view.content;
  });
  if (shown && history.state?.scroll) scrollTo(0, history.state.scroll);
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const box = main.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  if (!(box instanceof HTMLInputElement)) return;
  event.preventDefault();
  box.select();
  box.focus();
}

main.replaceChildren(slot.node);
addEventListener("hashchange", show);
addEventListener("keydown", focusSearch);
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")) keep("scroll", scrollY);
});
acceptDrops();
show();
