// The types that modules share. Those of replies follow openapi.yaml.

/**
 * @typedef {Node | string | false | null | undefined} Piece
 * @typedef {Piece | Pieces} Content A string is always text.
 * @typedef {{ [index: number]: Content, length: number }} Pieces
 * @typedef {Record<string, string | number | null | undefined>} Query Absent values are left out.
 *
 * @typedef {object} View
 * @property {string} title
 * @property {Content} content
 * @property {(params: URLSearchParams) => boolean} [follow] Moves to other parameters in place, or
 *   returns false to be made anew.
 * @typedef {(params: URLSearchParams, signal: AbortSignal) => Promise<View>} ViewMaker The
 *   signal fires when the view is left.
 */

/**
 * @template T
 * @typedef {{ items: T[], total: number, next: string | null }} Page
 */

/**
 * @typedef {number | string | null} Figure NaN and the infinities are strings.
 * @typedef {{ name: string, version: string, bytes: number, url: string, error?: string }} Entry
 *
 * @typedef {Entry & { tensors: number, files: { path: string, bytes: number }[],
 *   parameters: Record<string, number>, metadata: Record<string, unknown> }} Model
 * @typedef {{ name: string, dtype: string, shape: number[], bytes: number }} Tensor
 * @typedef {{ prefix: string, tensors: number, bytes: number }} TensorGroup
 * @typedef {{ edges: number[], counts: number[] }} Histogram
 * @typedef {{ name: string, count: number, nan: number, inf: number, zeros: number,
 *   min: number | null, max: number | null, mean: Figure, std: Figure, l2: Figure,
 *   histogram: Histogram, unscaled?: true }} Stats
 * @typedef {{ name: string, status: string, max_abs: Figure, rel_l2: Figure,
 *   unscaled?: true }} Difference
 *
 * @typedef {Entry & { format: string, frames: number, missing: boolean, source: string | null,
 *   imported_from: string | null,
 *   stored_bytes: number, units: object | null, warnings: string[] }} Trajectory
 * @typedef {{ trajectory: string, frame: number, hash: string, natoms: number, formula: string,
 *   energy: Figure, fmax: Figure, url: string }} FrameItem
 * @typedef {FrameItem & { symbols: string[], positions: number[][], cell: number[][],
 *   pbc: boolean[], fixed: boolean[][], metadata: Record<string, unknown> }} Frame
 * @typedef {{ count: number, not_finite?: number, min?: number, max?: number, mean?: Figure,
 *   std?: Figure, histogram?: Histogram, distinct?: number | null,
 *   values?: Record<string, number> | null }} KeyStats
 * @typedef {{ frames: number, atoms: number, keys: Record<string, KeyStats>,
 *   elements: Record<string, { frames: number, atoms: number }> }} FrameStats
 * @typedef {{ name: string, digest: string, frames: number, atoms: number, url: string,
 *   selection: object | null, description: string | null, created: string }} Dataset
 *
 * @typedef {{ id: string, url: string, state: string, error: string | null, ranks: number,
 *   created: string, progress: { bytes_done: number, bytes_total: number },
 *   counts: Record<string, number>, skipped: Record<string, number>, frames: number,
 *   files?: JobFile[] }} Job
 * @typedef {{ path: string, status: string, error?: string, name?: string, kind?: string,
 *   frames?: number, tensors?: number, warnings?: string[] }} JobFile
 * @typedef {Entry & { samples: number, hits: number, misses: number }} Cache
 */

export {};
