// The controls that step and play along a trajectory.
import { h, pause } from "../core/dom.js";
import { count } from "../core/format.js";

const FRAME_MILLISECONDS = 100;

/**
 * @typedef {object} Stage
 * @property {(index: number) => Promise<boolean>} show False stops the playing.
 * @property {(index: number) => void} settle Called when it comes to rest, as browsers limit how
 *   often a page may change its URL.
 */

/**
 * @param {number} frames
 * @param {Stage} stage
 * @param {AbortSignal} signal
 */
export function player(frames, { show, settle }, signal) {
  const bounds = { min: 0, max: frames - 1, value: 0 };
  const slider = h("input", { type: "range", "aria-label": "Place in the trajectory", ...bounds });
  const number = h("input", { type: "number", "aria-label": "Frame", ...bounds });
  const button = h("button", { class: "primary play" }, "Play");
  let index = 0;
  /** @type {object | null} The run of play() that may go on. */
  let playing = null;

  const move = (/** @type {number} */ to) => {
    index = Math.min(Math.max(Math.round(to) || 0, 0), frames - 1);
    slider.value = number.value = String(index);
    return show(index);
  };
  const halt = () => {
    playing = null;
    button.textContent = "Play";
  };
  const stop = () => {
    halt();
    settle(index);
  };
  const go = (/** @type {number} */ to) => {
    move(to);
    stop();
  };
  const play = async () => {
    const run = playing = {};
    button.textContent = "Pause";
    while (playing === run && !signal.aborted) {
      const [isDrawn] = await Promise.all([move((index + 1) % frames), pause(FRAME_MILLISECONDS)]);
      if (!isDrawn && playing === run && !signal.aborted) stop();
    }
  };
  const toggle = () => playing ? stop() : play();

  button.onclick = toggle;
  slider.oninput = () => {
    halt();
    move(slider.valueAsNumber);
  };
  slider.onchange = stop;
  number.onchange = () => go(number.valueAsNumber);

  /** @type {Record<string, () => void>} */
  const keys = { " ": toggle, ",": () => go(index - 1), ".": () => go(index + 1) };
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    if (!keys[event.key] || frames < 2) return;
    event.preventDefault();
    keys[event.key]();
  };
  const node = h(
    "div",
    { class: "row player", hidden: frames < 2 },
    button,
    slider,
    number,
    h("span", { class: "note" }, `to ${count(frames - 1)}`),
  );
  return { node, go, onKey };
}
