// The API reference, made from the server's own OpenAPI document.
import { remember } from "../core/address.js";
import { getJson } from "../core/api.js";
import { append, fill, h } from "../core/dom.js";
import { fetchPanel } from "../widgets/fetching.js";
import { badge, heading, liveInput, note, panel } from "../widgets/parts.js";
import { fieldList, fieldRow, prose, resolve } from "./schema.js";

/** @import { ViewMaker } from "../core/types.js" */
/** @import { Schema } from "./schema.js" */
/**
 * @typedef {{ $ref?: string, name: string, in: string, required?: boolean, description?: string,
 *   schema: Schema }} Parameter
 * @typedef {{ $ref?: string, description?: string, headers?: object,
 *   content?: Record<string, { schema?: Schema }> }} Body
 * @typedef {{ operationId: string, tags: string[], summary: string, description?: string,
 *   parameters?: Parameter[], requestBody?: Body, responses: Record<string, Body> }} Operation
 * @typedef {Operation & { method: string, path: string, parameters: Parameter[] }} Route
 * @typedef {{ info: { version: string, summary: string, description: string },
 *   tags: { name: string, description: string }[],
 *   paths: Record<string, Record<string, Operation> & { parameters?: Parameter[] }> }} Spec
 */

const METHODS = ["get", "post", "put", "patch", "delete"];

/**
 * @param {Spec} spec
 * @returns {Route[]}
 */
function routesOf(spec) {
  return Object.entries(spec.paths).flatMap(([path, item]) =>
    METHODS.filter((method) => item[method]).map((method) => {
      const parameters = [...item.parameters ?? [], ...item[method].parameters ?? []];
      return {
        ...item[method],
        method,
        path,
        parameters: parameters.map((each) => resolve(spec, each)),
      };
    })
  );
}

/**
 * @param {Spec} spec
 * @param {Body} body
 * @param {string | null} status Null for a request.
 */
function bodyText(spec, body, status) {
  const { description, headers, content = {} } = resolve(spec, body);
  const schema = Object.entries(content).find(([type]) => type.endsWith("json"))?.[1].schema;
  const remarks = [
    Object.keys(content).join(", "),
    headers && `headers ${Object.keys(headers).join(", ")}`,
  ];
  return [
    h(
      "p",
      {},
      status &&
        [badge(status === "default" ? "errors" : status, status < "400" ? "good" : "plain"), " "],
      prose(description),
    ),
    note(remarks.filter(Boolean).join(" · ")),
    schema && fieldList(spec, schema, !status),
  ];
}

/**
 * @param {Spec} spec
 * @param {Route} route
 */
function routeText(spec, { description, parameters, requestBody, responses }) {
  const rows = parameters.map((each) =>
    fieldRow(spec, {
      ...each,
      marks: [each.in !== "query" && `in the ${each.in}`, each.required && "required"],
    })
  );
  return h("div", { class: "body" }, [
    description && h("div", {}, prose(description)),
    rows.length > 0 && [h("h3", {}, "Parameters"), h("dl", { class: "fields" }, rows)],
    requestBody && [h("h3", {}, "Body"), bodyText(spec, requestBody, null)],
    h("h3", {}, "Replies"),
    Object.entries(responses).map(([status, body]) => bodyText(spec, body, status)),
  ]);
}

/**
 * @param {Spec} spec
 * @param {Route} route
 * @param {boolean} isOpen
 */
function routeItem(spec, route, isOpen) {
  const title = h("summary", {}, [
    h("span", { class: `method ${route.method}` }, route.method.toUpperCase()),
    h("code", {}, route.path),
    h("span", { class: "note end" }, prose(route.summary)),
  ]);
  const details = h("details", { class: "route", open: isOpen }, title);
  details.addEventListener("toggle", () => {
    append(details, routeText(spec, route));
    if (isOpen) details.scrollIntoView();
  }, { once: true });
  title.onclick = () => remember({ route: details.open ? null : route.operationId });
  return details;
}

/** @type {ViewMaker} */
export async function referenceView(params, signal) {
  /** @type {Spec} */
  const spec = await getJson("/openapi.json", signal);
  const routes = routesOf(spec);
  const list = h("div");
  const show = (/** @type {string} */ text, /** @type {string | null} */ opened = null) => {
    const found = routes.filter(({ method, path, summary, parameters }) =>
      [method, path, summary, ...parameters.map(({ name }) => name)].join(" ").toLowerCase()
        .includes(text.toLowerCase())
    );
    remember({ q: text || null, route: opened });
    fill(list, [
      !text && panel("Conventions", null, prose(spec.info.description)),
      !found.length && note("No route matches."),
      spec.tags.map(({ name, description }) => {
        const tagged = found.filter(({ tags }) => tags.includes(name));
        const items = tagged.map((route) => routeItem(spec, route, route.operationId === opened));
        return items.length > 0 && panel(description, null, h("div", {}, items));
      }),
    ]);
  };
  const value = params.get("q");
  const box = liveInput(
    { label: "Search routes", hint: "Route or parameter", value, signal },
    show,
  );
  show(value ?? "", params.get("route"));
  const fetching = fetchPanel([
    { label: "OpenAPI as JSON", url: "/openapi.json", file: "openapi.json" },
    { label: "OpenAPI as YAML", url: "/openapi.yaml", file: "openapi.yaml" },
  ]);
  const title = heading("API reference", [`Version ${spec.info.version}`, spec.info.summary], box);
  return {
    title: "API reference",
    content: h("div", { class: "reference" }, title, list, fetching),
  };
}
