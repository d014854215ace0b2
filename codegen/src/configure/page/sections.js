// A form for each rule and each scope of the file.

import { button, html, show } from "./dom.js";
import { keyField, NAME_KEY, RULE_KEYS, SCOPE_KEYS } from "./keys.js";

const LISTS = [
  { list: "rule", keys: RULE_KEYS, about: "Each has the broker publish a new event for those that match." },
  { list: "scope", keys: [NAME_KEY, ...SCOPE_KEYS], about: "Each holds clients, and says what may leave and enter." },
];

function form(list, index, keys, editor) {
  const fields = keys.map((it) => keyField(it, { "data-field": `${list}.${index}.${it.key}` }));
  for (const { key, control, read } of fields) {
    control.oninput = () => editor.type(control, () => ({ key: { list, index, key, value: read() } }));
  }
  const element = html("fieldset", { class: "group", "data-field": `${list}.${index}`, tabindex: -1 },
    html("legend", { class: "row" }, html("b", {}, `${list} ${index + 1}`), button("Remove", () => editor.change({ remove: { list, index } }))),
    html("div", { class: "keys" }, fields.map((it) => it.element)));
  const update = (values) => fields.filter((it) => it.control !== document.activeElement).forEach((it) => it.write(values[it.key]));
  return { element, update };
}

function card({ list, keys, about }, editor) {
  const [forms, holder] = [[], html("div")];
  const element = html("section", { class: "card" },
    html("h2", {}, `${list}s`, html("span", { class: "quiet" }, about)),
    holder, button(`Add a ${list}`, () => editor.change({ add: list }), { id: `add-${list}` }));
  function update(all) {
    forms.splice(all.length).forEach((it) => it.element.remove());
    while (forms.length < all.length) {
      forms.push(form(list, forms.length, keys, editor));
      holder.append(forms.at(-1).element);
    }
    forms.forEach((it, index) => it.update(all[index]));
  }
  return { element, list, update };
}

export function sections(parent, editor) {
  const cards = LISTS.map((it) => card(it, editor));
  show(parent, cards.map((it) => it.element));
  return {
    update: (state) => cards.forEach((it) => it.update(state[it.list])),
    find: (part) => cards.forEach((it) => (it.element.hidden = !`${it.list}s`.includes(part))),
  };
}
