// What the page says of the text: its size, what is wrong with it, and that the file has changed.

import { button, byId, html, prose, quiet, show, update } from "./dom.js";

export const bytes = (count) => (count < 1e6 ? `${Math.round(count / 1e3)} kB` : `${(count / 1e6).toFixed(1)} MB`);

export const isSelected = ({ standing }) => standing === "chosen" || standing === "forced";

export function showSize({ product, features }) {
  const count = Object.values(features).filter(isSelected).length;
  show(byId("summary"), product
    ? html("span", { class: "good" }, `A valid product of ${count} features`)
    : html("span", { class: "error" }, "Not a valid product yet"));
  show(byId("size"), !product ? quiet("A valid product gets an estimate of its size.") : html("div", { class: "row" },
    html("b", { "data-bytes": product.bytes }, `About ${bytes(product.bytes)}`),
    html("span", { class: "quiet" }, "Dearest:"),
    product.dearest.map(([name, share]) => html("span", { class: "chip" }, `${name} ${bytes(share)}`))));
}

/** The control for a dotted path, or else for the nearest thing that holds it. */
function controlOf(path) {
  for (const steps = path?.split(".") ?? []; steps.length > 1; steps.pop()) {
    const control = document.querySelector(`[data-field="${CSS.escape(steps.join("."))}"]`);
    if (control) return control;
  }
}

function goToField(control) {
  byId("search").value = "";
  byId("search").dispatchEvent(new Event("input"));
  control.closest("details")?.setAttribute("open", "");
  control.scrollIntoView({ block: "center" });
  control.focus();
}

function goToLine(text, line) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, it) => sum + it.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTop = (line - 3) * parseFloat(getComputedStyle(text).lineHeight);
}

export function showFindings({ diagnostics }, text) {
  document.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
  const finding = ({ level, line, field, message }) => {
    const [control, [title, ...details]] = [controlOf(field), message.split("\n")];
    if (level === "error") control?.setAttribute("aria-invalid", "true");
    return html("div", { class: "finding" },
      html("div", { class: "row" },
        html("b", { class: level }, level),
        button(`line ${line}`, () => goToLine(text, line), { class: "chip to-line" }),
        control && button("its field", () => goToField(control), { class: "chip to-field" }),
        html("span", {}, prose(title))),
      details.map((it) => quiet(prose(it))));
  };
  const findings = diagnostics.filter((it) => it.level !== "note");
  update(byId("diagnostics"), findings.length ? findings.map(finding) : quiet("The checker has nothing to say."));
}

/** Shows how the file has changed, and tells whether that is to be merged into the text. */
export function offerMerge({ file, difference, has_conflicts }) {
  const dialog = byId("merge");
  const line = (it) => html("div", { class: { "+": "good", "-": "error", "@": "quiet" }[it[0]] }, it);
  show(dialog, html("form", { method: "dialog", class: "stack" },
    html("h2", {}, file.stamp ? "The file has changed on the disk, so nothing was saved" : "The file has been deleted, so nothing was saved"),
    file.stamp && html("pre", {}, difference.split("\n").map(line)),
    html("p", {}, has_conflicts
      ? "You have changed the same lines. Merging puts both versions into the text, between marks, for you to choose from."
      : "Merging keeps both that and your own changes. Look at the result, and save again."),
    html("div", { class: "row" },
      html("button", { id: "accept-merge", class: "primary", value: "merge" }, "Merge"),
      html("button", {}, "Cancel"))));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "merge")));
}
