// A place on the page that shows what was last asked for: its content, or why there is none.
import { fill, h, pause } from "../core/dom.js";

/** @import { Content } from "../core/types.js" */

/** @param {unknown} error */
export function problemNote(error) {
  const text = error instanceof Error ? error.message : String(error);
  return h("p", { class: "problem", role: "alert" }, text);
}

export class Slot {
  node = h("div", { class: "slot" });
  #owner;
  #loading = new AbortController();

  /** @param {AbortSignal} owner Ends all of its work. */
  constructor(owner) {
    this.#owner = owner;
  }

  /**
   * The old content stays until the new has come. The signal fires at the next load.
   * @param {(signal: AbortSignal) => Content | Promise<Content>} make
   */
  async load(make) {
    this.#loading.abort();
    this.#loading = new AbortController();
    const signal = AbortSignal.any([this.#owner, this.#loading.signal]);
    this.node.ariaBusy = "true";
    let content;
    try {
      content = await make(signal);
    } catch (error) {
      const status = error instanceof Error && "status" in error ? error.status : null;
      if (status === null && !signal.aborted) reportError(error);
      // A view holds on to the version that it began with, so only a new one gets past a 409.
      const retry = status === 409
        ? h("button", { onclick: () => location.reload() }, "Reload")
        : h("button", { onclick: () => this.load(make) }, "Try again");
      content = [problemNote(error), status !== 400 && status !== 404 && retry];
    }
    await untilReleased(this.node);
    if (signal.aborted) return;
    this.node.ariaBusy = null;
    keepingFocus(this.node, () => fill(this.node, content));
  }
}

/**
 * A button or link that is replaced while it is held down never gets its click.
 * @param {HTMLElement} node
 */
export async function untilReleased(node) {
  while (node.querySelector("button:active, a:active")) await pause(50);
}

/**
 * Puts the focus back on the control with the same `data-key`, or else the same link.
 * @param {HTMLElement} node
 * @param {() => void} change
 */
export function keepingFocus(node, change) {
  const keyOf = (/** @type {Element} */ each) =>
    each.getAttribute("data-key") ?? each.getAttribute("href");
  const focused = document.activeElement;
  const key = focused && node.contains(focused) && keyOf(focused);
  change();
  if (!key) return;
  const same = [...node.querySelectorAll("a, button")].find((each) => keyOf(each) === key);
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/**
 * @param {AbortSignal} owner
 * @param {Parameters<Slot["load"]>[0]} make
 */
export function loaded(owner, make) {
  const slot = new Slot(owner);
  slot.load(make);
  return slot.node;
}
