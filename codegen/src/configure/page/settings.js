// The controls for settings, and the forms of those that a bridge, a listener or a sink has.

import { button, html, prose, requiredMark } from "./dom.js";

/** As the product file reads a name. */
const canonical = (name) => name.trim().toLowerCase().replaceAll("_", "-");

/** A control of the right kind, and how a value of the file, or none, is shown in it. */
function controlFor({ name, accepts, choices, required, default: fallback, switch: isSwitch }, editor) {
  const attributes = { "data-field": `settings.${name}`, required };
  const change = (value) => ({ setting: { name, value } });
  if (isSwitch) {
    const onchange = () => editor.change(change(String(box.checked) === fallback ? "" : String(box.checked)));
    const box = html("input", { ...attributes, type: "checkbox", role: "switch", onchange });
    return [box, (value = fallback) => (box.checked = /^(true|on|yes|1)$/i.test(value))];
  }
  if (choices.length) {
    const list = html("select", { ...attributes, onchange: () => editor.change(change(list.value)) },
      html("option", { value: "" }, `default: ${fallback}`), choices.map((it) => html("option", {}, it)));
    return [list, (value = "") => (list.value = canonical(value))];
  }
  const oninput = () => editor.type(input, () => change(input.value));
  const input = html("input", { ...attributes, class: "mono", placeholder: fallback, title: accepts.replaceAll("`", ""), oninput });
  return [input, (value = "") => input === document.activeElement || (input.value = value)];
}

function settingRow(setting, editor) {
  const { name, description, required } = setting;
  const [control, write] = controlFor(setting, editor);
  const element = html("label", { class: "setting", "data-words": `${name} ${description}`.toLowerCase() },
    html("p", {},
      html("code", {}, name), required && requiredMark(),
      html("br"), html("span", { class: "quiet" }, prose(description))),
    control);
  return { element, update: (given) => write(given[name]) };
}

/** A form for each name that the file has, or that was just entered, and a field to add one. */
function namedForms(kind, settings, editor) {
  const [forms, list] = [new Map(), html("div")];

  function add(name) {
    const rows = settings.map((it) => settingRow({ ...it, name: it.name.replace("NAME", name) }, editor));
    const remove = () => {
      drop(name);
      editor.change({ "remove-named": `${kind}.${name}` });
    };
    const element = html("fieldset", { class: "group", "data-group": `${kind}.${name}` },
      html("legend", { class: "row" }, html("b", {}, `${kind} ${name}`), button("Remove", remove)), rows.map((it) => it.element));
    forms.set(name, { element, rows, isInFile: false });
    list.append(element);
  }
  function drop(name) {
    forms.get(name).element.remove();
    forms.delete(name);
  }
  function update(given) {
    const names = new Set(Object.keys(given).map((it) => it.split(".")).filter((it) => it[0] === kind && it.length > 2).map((it) => it[1]));
    names.forEach((name) => forms.has(name) || add(name));
    for (const [name, form] of forms) {
      if (form.isInFile && !names.has(name) && !form.element.contains(document.activeElement)) drop(name);
      form.isInFile = names.has(name);
      form.rows.forEach((row) => row.update(given));
    }
  }

  const entry = html("input", {
    class: "mono", "data-new": kind, "aria-label": `The name of a new ${kind}`, placeholder: "its name",
    required: true, pattern: "\\s*[A-Za-z0-9_\\-]{1,64}\\s*", title: "ASCII letters, digits and -",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    const name = canonical(entry.value);
    if (!forms.has(name)) add(name);
    forms.get(name).rows.forEach((row) => forms.get(name).isInFile || row.update({}));
    forms.get(name).element.querySelector("[data-field]").focus();
    entry.value = "";
  };
  return { element: html("div", {}, list, html("form", { class: "row", onsubmit }, entry, html("button", {}, `Add a ${kind}`))), update };
}

/** The controls for some settings. `update` takes those that the file has. */
export function settingRows(settings, editor) {
  const { named = [], plain = [] } = Object.groupBy(settings, (it) => (it.name.includes(".NAME.") ? "named" : "plain"));
  const parts = plain.map((it) => settingRow(it, editor));
  if (named.length) parts.push(namedForms(named[0].name.split(".")[0], named, editor));
  return { element: html("div", {}, parts.map((it) => it.element)), update: (given) => parts.forEach((it) => it.update(given)) };
}
