// What there is to draw of a frame: balls, bonds and the edges of its cell, around the origin.
import { elementOf } from "./elements.js";

/** @import { Frame } from "../core/types.js" */
/**
 * @typedef {number[]} Point
 * @typedef {{ at: Point, radius: number, colour: string, isFixed: boolean }} Ball
 * @typedef {{ balls: Ball[], bonds: Ball[][], edges: Point[][], middle: Point, reach: number }} Scene
 */

const MOST_BALLS = 20_000;
const BONDS_UP_TO = 200;
const BOND_SLACK = 1.2;
const LEAST_RADIUS = 0.52;
const BALL_SHARE = { bonded: 0.5, packed: 0.85 };

/**
 * @param {Point} a
 * @param {Point} b
 */
export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

/** @param {number[][]} cell */
function edgesOf(cell) {
  if (!cell.flat().some(Boolean)) return [];
  const corner = (/** @type {number} */ bits) =>
    [0, 1, 2].map((axis) =>
      cell.reduce((sum, vector, i) => sum + (bits >> i & 1) * vector[axis], 0)
    );
  return [0, 1, 2, 3, 4, 5, 6].flatMap((from) =>
    [1, 2, 4].filter((bit) => !(from & bit)).map((bit) => [corner(from), corner(from | bit)])
  );
}

/** @param {Ball[]} balls With their covalent radii. */
function bondsOf(balls) {
  return balls.flatMap((a, i) =>
    balls.slice(0, i).filter((b) => distance(a.at, b.at) < BOND_SLACK * (a.radius + b.radius)).map((
      b,
    ) => [a, b])
  );
}

/** @param {Point[]} points */
function middleOf(points) {
  return [0, 1, 2].map((axis) => {
    const places = points.map((point) => point[axis]);
    return (Math.min(...places) + Math.max(...places)) / 2 || 0;
  });
}

/**
 * One atom from each run of neighbours. Always the first would draw only the oxygen of water.
 * @param {number} natoms
 */
function sampleOf(natoms) {
  const runs = Math.min(natoms, MOST_BALLS);
  return Array.from({ length: runs }, (_, run) => {
    const [first, end] = [run, run + 1].map((edge) => Math.floor(edge * natoms / runs));
    return first + Math.floor(run * Math.SQRT2 % 1 * (end - first));
  });
}

/**
 * @param {Frame} frame
 * @returns {Scene}
 */
export function sceneOf({ natoms, positions, symbols, fixed, cell }) {
  /** @type {Ball[]} */
  const balls = [];
  for (const index of sampleOf(natoms)) {
    const at = positions[index];
    const isFixed = fixed[index].some(Boolean);
    if (at.every(Number.isFinite)) balls.push({ at, ...elementOf(symbols[index]), isFixed });
  }
  const bonds = balls.length <= BONDS_UP_TO ? bondsOf(balls) : [];
  const share = bonds.length ? BALL_SHARE.bonded : BALL_SHARE.packed;
  for (const ball of balls) ball.radius = share * Math.max(ball.radius, LEAST_RADIUS);
  const edges = edgesOf(cell);
  // A molecule in a large box would be a speck, so the cell only counts if the atoms fill it.
  const fit = (/** @type {Point[]} */ points) => {
    const middle = middleOf(points);
    return {
      middle,
      reach: points.reduce((most, at) => Math.max(most, distance(at, middle)), 1) + 0.8,
    };
  };
  const atoms = balls.map((ball) => ball.at);
  const [tight, loose] = [fit(atoms), fit([...atoms, ...edges.flat()])];
  return { balls, bonds, edges, ...loose.reach < 3.5 * tight.reach ? loose : tight };
}
