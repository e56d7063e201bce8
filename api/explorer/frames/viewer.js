// A frame that turns with the mouse or the arrow keys.
import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { elementOf } from "./elements.js";
import { paint } from "./painter.js";
import { distance, sceneOf } from "./scene.js";

/** @import { Frame } from "../core/types.js" */
/** @import { Scene } from "./scene.js" */

const HOME = { yaw: -0.45, pitch: 0.35, zoom: 1 };
const RADIANS = { pixel: 0.01, key: 0.12 };
const HELP = "Drag or arrows turn · + − zoom · 0 resets · space plays · , . step";

/**
 * @param {Frame} frame
 * @param {Scene} scene
 */
function legend({ symbols, fixed, natoms }, { balls }) {
  const totals = new Map();
  for (const symbol of symbols) totals.set(symbol, (totals.get(symbol) ?? 0) + 1);
  const held = fixed.filter((axes) => axes.some(Boolean)).length;
  return [
    [...totals].slice(0, 30).map(([symbol, atoms]) => {
      const swatch = h("span", { class: "swatch" });
      swatch.style.background = elementOf(symbol).colour;
      return h("span", {}, swatch, `${symbol} ${count(atoms)}`);
    }),
    held > 0 && h("span", {}, `✕ ${count(held)} fixed`),
    balls.length < natoms && h("span", {}, `${count(balls.length)} of ${count(natoms)} drawn`),
  ];
}

export class Viewer {
  #canvas = h("canvas", { tabindex: 0, role: "img", "aria-description": HELP });
  #legend = h("div", { class: "row legend" });
  #camera = { ...HOME, middle: [0, 0, 0], reach: 0 };
  /** @type {Scene | null} */
  #scene = null;
  #isDue = false;
  node = h(
    "div",
    { class: "viewer" },
    this.#canvas,
    this.#legend,
    h("p", { class: "note help" }, HELP),
  );

  /** @param {AbortSignal} signal */
  constructor(signal) {
    const canvas = this.#canvas;
    const sizes = new ResizeObserver(() => this.#redraw());
    sizes.observe(canvas);
    signal.addEventListener("abort", () => sizes.disconnect());
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = ({ pointerId, movementX, movementY }) => {
      if (canvas.hasPointerCapture(pointerId)) {
        this.#turn(movementX * RADIANS.pixel, movementY * RADIANS.pixel);
      }
    };
    // Only once it has been clicked, so that the page can be scrolled past it.
    canvas.addEventListener("wheel", (event) => {
      if (document.activeElement !== canvas) return;
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY / 500));
    }, { passive: false });
    canvas.onkeydown = (event) => this.#press(event);
  }

  /** @param {Frame} frame */
  show(frame) {
    const scene = this.#scene = sceneOf(frame);
    const { middle, reach } = this.#camera;
    // The camera stays put while the atoms only move a little, or playing would shake.
    if (distance(scene.middle, middle) + Math.abs(scene.reach - reach) > reach / 6) {
      Object.assign(this.#camera, { middle: scene.middle, reach: scene.reach });
    }
    this.#canvas.ariaLabel = `Frame ${frame.frame}: ${frame.formula}`;
    fill(this.#legend, legend(frame, scene));
    this.#redraw();
  }

  focus() {
    this.#canvas.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.#turn(-RADIANS.key, 0),
      ArrowRight: () => this.#turn(RADIANS.key, 0),
      ArrowUp: () => this.#turn(0, -RADIANS.key),
      ArrowDown: () => this.#turn(0, RADIANS.key),
      "+": () => this.#zoom(1.2),
      "=": () => this.#zoom(1.2),
      "-": () => this.#zoom(1 / 1.2),
      0: () => Object.assign(this.#camera, HOME),
    };
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
    this.#redraw();
  }

  /**
   * @param {number} across
   * @param {number} down
   */
  #turn(across, down) {
    this.#camera.yaw += across;
    this.#camera.pitch = Math.min(Math.max(this.#camera.pitch + down, -Math.PI / 2), Math.PI / 2);
    this.#redraw();
  }

  /** @param {number} factor */
  #zoom(factor) {
    this.#camera.zoom = Math.min(Math.max(this.#camera.zoom * factor, 0.05), 50);
    this.#redraw();
  }

  #redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      const canvas = this.#canvas;
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      if (this.#scene) paint(canvas, this.#scene, this.#camera);
    });
  }
}
