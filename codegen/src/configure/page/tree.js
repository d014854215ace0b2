// The tree of features. It is built once and then brought up to date, so that it keeps its focus.

import { html, prose, show } from "./dom.js";

export const bytes = (count) => (count < 1e6 ? `${Math.round(count / 1e3)} kB` : `${(count / 1e6).toFixed(1)} MB`);

const LEADS = { forced: "Added, since ", excluded: "Ruled out, since " };

function settingRow({ name, description, accepts, default: fallback }, change) {
  const input = html("input", {
    class: "mono", "data-setting": name, placeholder: fallback, title: accepts.replaceAll("`", ""),
    onchange: () => change({ setting: name, value: input.value }),
  });
  return html("label", { class: "setting" },
    html("p", {}, html("code", {}, name), html("br"), html("span", { class: "quiet" }, prose(description))), input);
}

/** Those with a `NAME` stand once for each name that the file has, or that was just entered. */
function settingRows(settings, change) {
  const element = html("div");
  const prefix = settings.map((it) => it.name.split(".NAME.")).find((parts) => parts.length > 1)?.[0];
  if (!prefix) return { element: show(element, settings.map((it) => settingRow(it, change))), update() {} };

  const names = new Set();
  const add = (name) => {
    if (!name || names.has(name)) return;
    names.add(name);
    element.append(...settings.map((it) => settingRow({ ...it, name: it.name.replace("NAME", name) }, change)));
  };
  const entry = html("input", { class: "mono", placeholder: "NAME", onchange: () => add(entry.value.trim()) });
  element.append(html("label", { class: "setting" }, html("p", {}, `Add a ${prefix} by naming it`), entry));
  const update = (given) => Object.keys(given).filter((it) => it.startsWith(`${prefix}.`)).forEach((it) => add(it.split(".")[1]));
  return { element, update };
}

function featureRow({ name, description, cost, constraints, settings, fixed }, change) {
  const box = html("input", { type: "checkbox", id: `feature-${name}`, onchange: () => change({ feature: name, on: box.checked }) });
  const why = html("p", { class: "why" });
  const rows = settingRows(settings, change);
  const count = (all, noun) => all.length > 0 && `${all.length} ${noun}${all.length > 1 ? "s" : ""}`;
  const summary = [count(settings, "setting"), count(constraints, "constraint")].filter(Boolean).join(", ");
  const fields = html("fieldset", {}, rows.element);
  const element = html("div", { class: "feature", "data-feature": name },
    html("label", {}, box, name),
    html("div", {},
      html("p", {}, prose(description)),
      why,
      summary && html("details", {}, html("summary", {}, summary), constraints.map((it) => html("p", {}, prose(it))), fields)),
    html("span", { class: "cost", title: cost != null && `${cost} bytes on top of the smallest broker, with what it requires, built for size` },
      cost != null && (cost ? `+${bytes(cost)}` : "base")));

  const update = (state) => {
    const { standing, reasons } = state.features[name];
    element.dataset.standing = standing;
    box.checked = standing === "chosen" || standing === "forced";
    box.disabled = fixed || standing in LEADS;
    fields.disabled = !box.checked;
    show(why, standing in LEADS && [LEADS[standing], prose(reasons.join("; "))]);
    rows.update(state.settings);
  };
  return { element, update };
}

/** Fills `parent`, and gives the function that shows a state in it. */
export function tree(parent, model, change) {
  const rows = [];
  const card = (title, text, ...content) =>
    html("section", { class: "card" }, html("h2", {}, title, html("span", { class: "quiet" }, prose(text))), content);
  const row = (feature) => rows[rows.push(featureRow(feature, change)) - 1].element;
  show(parent,
    model.dimensions.filter((it) => it.features.length).map((it) => card(it.name, it.description, it.features.map(row))),
    card("settings", "Those of every product.", settingRows(model.settings, change).element));

  return (state) => {
    rows.forEach((it) => it.update(state));
    for (const input of parent.querySelectorAll("[data-setting]")) {
      if (input !== document.activeElement) input.value = state.settings[input.dataset.setting] ?? "";
    }
  };
}
