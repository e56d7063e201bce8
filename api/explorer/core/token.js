// The bearer token, which is kept until the tab closes, and the dialog that asks for it.
import { h } from "./dom.js";

const KEY = "slabd-token";
/** @type {Promise<boolean> | null} */
let asking = null;

/** @returns {Record<string, string>} */
export function authorization() {
  const token = sessionStorage.getItem(KEY);
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export function hasToken() {
  return sessionStorage.getItem(KEY) !== null;
}

function forget() {
  sessionStorage.removeItem(KEY);
  location.reload();
}

const forgetButton = h("button", { hidden: !hasToken(), onclick: forget }, "Forget token");
document.querySelector("header")?.append(forgetButton);

/**
 * Requests that fail together share one dialog.
 * @param {string | null} refusal Why the last token would not do.
 * @returns {Promise<boolean>} Whether there is a new token.
 */
export function askForToken(refusal) {
  return asking ??= new Promise((resolve) => {
    const dialog = h("dialog", { "aria-label": "Token" });
    const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~][ -~]*" });
    const form = h("form", { method: "dialog" }, [
      h("h2", {}, "This server wants a token"),
      refusal && h("p", { class: "problem", role: "alert" }, refusal),
      h("label", { class: "field" }, "Token", input),
      h("p", { class: "note" }, "It is kept in this tab only."),
      h("div", { class: "row" }, [
        h("button", { class: "primary", value: "use" }, "Use token"),
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      ]),
    ]);
    dialog.append(form);
    dialog.onclose = () => {
      const given = dialog.returnValue === "use";
      if (given) sessionStorage.setItem(KEY, input.value.trim());
      forgetButton.hidden = !hasToken();
      dialog.remove();
      asking = null;
      resolve(given);
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}
