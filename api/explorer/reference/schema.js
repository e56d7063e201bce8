// OpenAPI's prose and schemas as readable text.
import { h } from "../core/dom.js";

/** @import { Content } from "../core/types.js" */
/**
 * @typedef {{ $ref?: string, type?: string | string[], description?: string, enum?: unknown[],
 *   const?: unknown, default?: unknown, examples?: unknown[], items?: Schema, required?: string[],
 *   properties?: Record<string, Schema>, allOf?: Schema[], oneOf?: Schema[] }} Schema
 */

const DEEPEST = 4;

/**
 * Follows `$ref`. What stands beside a reference wins over its target.
 * @template {{ $ref?: string }} T
 * @param {object} spec
 * @param {T} node
 * @returns {T}
 */
export function resolve(spec, node) {
  const { $ref, ...rest } = node;
  if (!$ref) return node;
  const target = $ref.split("/").slice(1).reduce((at, key) => Reflect.get(at, key), spec);
  return { ...resolve(spec, /** @type {T} */ (target)), ...rest };
}

/**
 * The little Markdown that the document uses: `code`, and lists.
 * @param {string | undefined} text
 * @returns {Content}
 */
export function prose(text = "") {
  const inline = (/** @type {string} */ line) =>
    line.split("`").map((part, i) => i % 2 ? h("code", {}, part) : part);
  const [first, ...items] = text.split(/^- /m);
  return [
    inline(first),
    items.length > 0 && h("ul", {}, items.map((item) => h("li", {}, inline(item)))),
  ];
}

/**
 * One schema that says all that a schema, its reference and its `allOf` say.
 * @param {object} spec
 * @param {Schema} schema
 * @returns {Schema}
 */
export function flatten(spec, { $ref, allOf = [], ...own }) {
  const parts = [...$ref ? [resolve(spec, { $ref })] : [], ...allOf].map((part) =>
    flatten(spec, part)
  );
  return [...parts, own].reduce((whole, part) => {
    const properties = { ...whole.properties };
    for (const [name, property] of Object.entries(part.properties ?? {})) {
      properties[name] = { ...properties[name], ...property };
    }
    return {
      ...whole,
      ...part,
      properties,
      required: [...whole.required ?? [], ...part.required ?? []],
    };
  }, {});
}

/**
 * @param {object} spec
 * @param {Schema} schema
 * @returns {string}
 */
function typeOf(spec, schema) {
  const { enum: values, oneOf, items, type, const: only } = flatten(spec, schema);
  if (values || only) return (values ?? [only]).join(" | ");
  if (items && [type ?? "array"].flat().join() === "array") return `list of ${typeOf(spec, items)}`;
  if (oneOf && !type) return [...new Set(oneOf.map((each) => typeOf(spec, each)))].join(" | ");
  return [type ?? "any"].flat().join(" | ");
}

/**
 * @param {object} spec
 * @param {{ name: string, schema: Schema, marks: (string | false | undefined)[], description?: string }} field
 * @param {number} [depth]
 */
export function fieldRow(spec, { name, schema, marks, description }, depth = 0) {
  const flat = flatten(spec, schema);
  const remarks = [
    typeOf(spec, flat),
    ...marks,
    flat.default !== undefined && `default ${flat.default}`,
    flat.examples && `such as ${flat.examples.join(" or ")}`,
  ];
  return h("div", {}, [
    h("dt", {}, h("code", {}, name)),
    h("dd", {}, [
      h("span", { class: "note" }, remarks.filter(Boolean).join(" · ")),
      h("p", {}, prose(description ?? flat.description)),
      depth < DEEPEST && fieldList(spec, flat, false, depth + 1),
    ]),
  ]);
}

/**
 * The properties of an object, or of the objects in a list.
 * @param {object} spec
 * @param {Schema} schema
 * @param {boolean} isRequest
 * @param {number} [depth]
 * @returns {Content}
 */
export function fieldList(spec, schema, isRequest, depth = 0) {
  const { properties = {}, required, items, oneOf } = flatten(spec, schema);
  const rows = Object.entries(properties).map(([name, schema]) =>
    fieldRow(
      spec,
      { name, schema, marks: [isRequest && required?.includes(name) && "required"] },
      depth,
    )
  );
  if (rows.length) return h("dl", { class: "fields" }, rows);
  return (items ? [items] : oneOf ?? []).map((each) => fieldList(spec, each, isRequest, depth));
}
