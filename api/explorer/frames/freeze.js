// The form that makes a dataset of the selection on the page.
import { encode, viewUrl } from "../core/address.js";
import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { note, panel } from "../widgets/parts.js";
import { problemNote } from "../widgets/slot.js";

/** @param {() => Record<string, unknown>} selection The body's keys, as they are at the click. */
export function freezePanel(selection) {
  const name = h("input", { "aria-label": "Name", placeholder: "Name", required: true });
  const description = h("input", { "aria-label": "Description", placeholder: "Description" });
  const button = h("button", { class: "primary" }, "Make dataset");
  const outcome = h("div");
  const form = h("form", { class: "row freeze" }, name, description, button);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const dataset = name.value.trim();
    button.disabled = true;
    try {
      const body = JSON.stringify({ ...selection(), description: description.value || null });
      await request(`/v1/datasets/${encode(dataset)}`, undefined, "PUT", body);
      if (form.isConnected) location.hash = viewUrl("frames", { dataset });
    } catch (error) {
      fill(outcome, problemNote(error));
    }
    button.disabled = false;
  };
  const about = note(
    "A dataset keeps these frames in this order, whatever becomes of their files.",
  );
  return panel("Freeze", null, about, form, outcome);
}
