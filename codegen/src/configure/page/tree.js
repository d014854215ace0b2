// The tree of features. It is built once and then brought up to date, so that it keeps its focus.

import { html, prose, show } from "./dom.js";
import { bytes, isSelected } from "./findings.js";
import { settingRows } from "./settings.js";

const LEADS = { forced: "Added, since ", excluded: "Ruled out, since " };

const wordsOf = (all) => all.map((it) => `${it.name} ${it.description}`).join("\n").toLowerCase();

/** Leaves the settings that have `part`. */
const findSettings = (parent, part) =>
  parent.querySelectorAll("[data-words]").forEach((row) => (row.hidden = !row.dataset.words.includes(part)));

function featureRow(feature, editor) {
  const { name, description, cost, constraints, settings, fixed } = feature;
  let wasUnticked = false;
  const onchange = () => {
    wasUnticked = !box.checked;
    editor.switchFeature(name, box.checked);
  };
  const box = html("input", { type: "checkbox", id: `feature-${name}`, onchange });
  const why = html("p", { class: "why" });
  const rows = settingRows(settings, editor);
  const count = (all, noun) => all.length > 0 && `${all.length} ${noun}${all.length > 1 ? "s" : ""}`;
  const summary = [count(settings, "setting"), count(constraints, "constraint")].filter(Boolean).join(", ");
  const fields = html("fieldset", {}, rows.element);
  const more = html("details", { hidden: !summary }, html("summary", {}, summary), constraints.map((it) => html("p", {}, prose(it))), fields);
  const element = html("div", { class: "feature", "data-feature": name },
    html("label", {}, box, name),
    html("div", {}, html("p", {}, prose(description)), why, more),
    html("span", { class: "cost", title: cost != null && `${cost} bytes on top of the smallest broker, with what it requires, built for size` },
      cost != null && (cost ? `+${bytes(cost)}` : "base")));

  function update(state) {
    const { standing, reasons } = state.features[name];
    element.dataset.standing = standing;
    box.checked = isSelected({ standing });
    box.disabled = fixed || standing in LEADS;
    fields.disabled = !box.checked;
    // The tick comes back if the feature is forced, and the click must not seem to have been lost.
    wasUnticked &&= standing === "forced";
    const lead = wasUnticked ? html("b", { class: "warning" }, "It cannot be removed, since ") : LEADS[standing];
    show(why, lead && [lead, prose(reasons.join("; "))]);
    rows.update(state.settings);
  }
  function find(part) {
    const [isMeant, hasSetting] = [wordsOf([feature]).includes(part), wordsOf(settings).includes(part)];
    element.hidden = !isMeant && !hasSetting;
    if (!isMeant) more.open = hasSetting;
    findSettings(fields, isMeant ? "" : part);
  }
  return { element, update, find };
}

/** Fills `parent`. `update` shows a state in it, and `find` leaves what has some text. */
export function tree(parent, model, editor) {
  const rows = new Map(model.dimensions.flatMap((it) => it.features).map((it) => [it, featureRow(it, editor)]));
  const card = (title, text, ...content) =>
    html("section", { class: "card" }, html("h2", {}, title, html("span", { class: "quiet" }, prose(text))), content);
  const row = (feature) => rows.get(feature).element;
  const common = settingRows(model.settings, editor);
  show(parent,
    model.dimensions.filter((it) => it.features.length).map((it) => card(it.name, it.description, it.features.map(row))),
    card("settings", "Those of every product.", common.element));

  return {
    update(state) {
      rows.forEach((it) => it.update(state));
      common.update(state.settings);
    },
    find(part) {
      rows.forEach((it) => it.find(part));
      findSettings(common.element, part);
    },
  };
}
