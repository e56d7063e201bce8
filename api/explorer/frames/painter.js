// Draws a scene on a canvas, from the back to the front, in parallel projection.
import { distance } from "./scene.js";

/** @import { Ball, Point, Scene } from "./scene.js" */
/** @typedef {{ yaw: number, pitch: number, zoom: number, middle: Point, reach: number }} Camera */

const SPRITE = 128;
const BOND_WIDTH = 0.12;
/** @type {Map<string, OffscreenCanvas>} */
const sprites = new Map();

/** @param {Ball} ball */
function spriteOf({ colour, isFixed }) {
  const known = sprites.get(colour + isFixed);
  if (known) return known;
  const sprite = new OffscreenCanvas(SPRITE, SPRITE);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (sprite.getContext("2d"));
  pen.setTransform(SPRITE / 2, 0, 0, SPRITE / 2, SPRITE / 2, SPRITE / 2);
  const light = pen.createRadialGradient(-0.35, -0.4, 0, -0.1, -0.1, 1.15);
  light.addColorStop(0, "#ffffffa0");
  light.addColorStop(0.45, "#80808000");
  light.addColorStop(1, "#00000070");
  pen.arc(0, 0, 0.96, 0, 2 * Math.PI);
  for (const style of [colour, light]) {
    pen.fillStyle = style;
    pen.fill();
  }
  pen.lineWidth = 0.06;
  pen.strokeStyle = "#00000080";
  pen.stroke();
  if (isFixed) {
    pen.lineWidth = 0.13;
    pen.strokeStyle = "#00000080";
    pen.stroke(new Path2D("M-.4-.4L.4.4M-.4.4L.4-.4"));
  }
  sprites.set(colour + isFixed, sprite);
  return sprite;
}

/**
 * With no turn, x points right and z up.
 * @param {Camera} camera
 * @param {HTMLCanvasElement} canvas
 */
function projection({ yaw, pitch, zoom, middle, reach }, { width, height }) {
  const scale = zoom * Math.min(width, height) / (2 * reach);
  const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  const project = (/** @type {Point} */ point) => {
    const [x, y, z] = [point[0] - middle[0], point[1] - middle[1], point[2] - middle[2]];
    const away = x * sy + y * cy;
    return [
      width / 2 + scale * (x * cy - y * sy),
      height / 2 - scale * (z * cp + away * sp),
      z * sp - away * cp,
    ];
  };
  return { scale, project };
}

/**
 * @param {Point} a
 * @param {Point} b
 * @param {number} share
 */
const between = (a, b, share) => a.map((start, axis) => start + share * (b[axis] - start));

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {Camera} camera
 */
export function paint(canvas, { balls, bonds, edges }, camera) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const { scale, project } = projection(camera, canvas);
  /** @type {{ depth: number, draw: () => void }[]} */
  const strokes = [];
  const addLine = (/** @type {Point[]} */ ends, /** @type {number} */ width) => {
    const [from, to] = ends.map(project);
    const draw = () => {
      pen.lineWidth = width;
      pen.beginPath();
      pen.moveTo(from[0], from[1]);
      pen.lineTo(to[0], to[1]);
      pen.stroke();
    };
    strokes.push({ depth: (from[2] + to[2]) / 2, draw });
  };

  for (const ball of balls) {
    const [x, y, depth] = project(ball.at);
    const radius = Math.max(ball.radius * scale, 2.5 * devicePixelRatio);
    strokes.push({
      depth,
      draw: () => pen.drawImage(spriteOf(ball), x - radius, y - radius, 2 * radius, 2 * radius),
    });
  }
  for (const [a, b] of bonds) {
    const length = distance(a.at, b.at);
    if (length < a.radius + b.radius) continue;
    addLine([
      between(a.at, b.at, 0.9 * a.radius / length),
      between(b.at, a.at, 0.9 * b.radius / length),
    ], BOND_WIDTH * scale);
  }
  // In pieces, so that an edge can pass behind some atoms and before others.
  const pieces = 16;
  for (const [a, b] of edges) {
    for (let i = 0; i < pieces; i++) {
      addLine([between(a, b, i / pieces), between(a, b, (i + 1) / pieces)], devicePixelRatio);
    }
  }

  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.strokeStyle = "#8a929c";
  pen.lineCap = "round";
  pen.imageSmoothingQuality = "medium";
  for (const { draw } of strokes.sort((a, b) => a.depth - b.depth)) draw();
}
