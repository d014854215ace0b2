// The keys of rules and of scopes as fields of a form. The console and the configurator share them.

import { html, labelled } from "./dom.js";

// How a value is written in a field, and read from it. An empty field is the default.
const TEXT = { write: String, read: (text) => text };
const LINES = {
  write: (value) => [value].flat().join("\n"),
  read: (text) => text.split("\n").map((line) => line.trim()).filter(Boolean),
};
/** Commas and line ends separate names, so a name with a comma is quoted. */
export const NAMES = {
  write: (value) => [value].flat().map((name) => (name.includes(",") ? `"${name}"` : name)).join(", "),
  read: (text) => [...text.matchAll(/\s*(?:"([^"]*)"|([^,\n]+))/g)].map((it) => it[1] ?? it[2].trim()).filter(Boolean),
};
const TOPICS = { write: (value) => NAMES.write(value) || "[]", read: (text) => (text === "[]" ? [] : NAMES.read(text)) };
const TEMPLATE = { write: (value) => value || '""', read: (text) => (text === '""' ? "" : text) };
const PAIRS = {
  write: (value) => Object.entries(value).map((pair) => pair.join(" = ")).join("\n"),
  read: (text, key) => Object.fromEntries(LINES.read(text).map((line) => {
    const pair = line.match(/^(.*?)\s*=\s*(.*)$/);
    if (!pair) throw new Error(`Each line of \`${key}\` is NAME = VALUE.`);
    return pair.slice(1);
  })),
};
const oneOf = (...values) => ({ write: String, read: JSON.parse, values });

export const RULE_KEYS = [
  { key: "topic", type: TEXT, hint: "boilers/+", required: true },
  { key: "where", type: TEXT, hint: "every event" },
  { key: "publish", type: TEXT, hint: "alerts/{$topic[1]}", required: true },
  { key: "select", type: PAIRS, hint: "NAME = EXPRESSION" },
  { key: "payload", type: TEMPLATE, hint: 'the event\'s own; "" for none' },
  { key: "qos", type: oneOf(0, 1, 2), hint: "the event's own" },
  { key: "retain", type: oneOf(true, false), hint: "not retained" },
];

export const NAME_KEY = { key: "name", type: TEXT, required: true };

export const SCOPE_KEYS = [
  { key: "parents", type: NAMES, hint: "none" },
  { key: "members", type: NAMES, hint: "alice, line1-*" },
  { key: "export", type: TEXT, hint: "everything" },
  { key: "import", type: TEXT, hint: "everything" },
  { key: "context", type: PAIRS, hint: "NAME = VALUE" },
  { key: "export-topics", type: TOPICS, hint: "any; [] for none" },
  { key: "import-topics", type: TOPICS, hint: "any; [] for none" },
  { key: "export-map", type: LINES, hint: "none" },
  { key: "import-map", type: LINES, hint: "none" },
  { key: "delivery", type: TEXT, hint: "all" },
  { key: "publishing", type: LINES, hint: "at once" },
];

/** A field for one key. `read` gives `null` if it is empty. */
export function keyField({ key, type, hint, required }, attributes) {
  const control = type.values
    ? html("select", attributes, html("option", { value: "" }, hint), type.values.map((it) => html("option", {}, String(it))))
    : html("textarea", { ...attributes, rows: 1, placeholder: hint, required, spellcheck: "false" });
  let written = "";
  return {
    key, control,
    element: labelled(key, control),
    write(value) {
      control.value = value == null ? "" : type.write(value);
      written = control.value;
    },
    read: () => (control.value.trim() ? type.read(control.value.trim(), key) : null),
    isEdited: () => control.value !== written,
  };
}

/** What some fields hold, by their keys. */
export const valuesOf = (fields) => Object.fromEntries(fields.map((it) => [it.key, it.read()]));
