// The graph of scopes, and the form that changes it.

import { command } from "./broker.js";
import { html, problem, show } from "./dom.js";
import { graph } from "./graph.js";

// How the value of a key is written in the form, and read from it. An empty field is the default.
const TEXT = { write: (value) => value, read: (text) => text };
const LINES = { write: (value) => [value].flat().join("\n"), read: (text) => text.split("\n").map((it) => it.trim()).filter(Boolean) };
const TOPICS = { write: (value) => LINES.write(value) || "[]", read: (text) => (text === "[]" ? [] : LINES.read(text)) };
const PAIRS = {
  write: (value) => Object.entries(value).map((pair) => pair.join(" = ")).join("\n"),
  read: (text) => Object.fromEntries(LINES.read(text).map((line) => {
    const pair = line.match(/^(.*?)\s*=\s*(.*)$/);
    if (!pair) throw new Error("each line of `context` is NAME = VALUE");
    return pair.slice(1);
  })),
};

const KEYS = [
  ["parents", LINES, "one to a line"],
  ["members", LINES, "line1-*"],
  ["export", TEXT, "everything"],
  ["import", TEXT, "everything"],
  ["context", PAIRS, "NAME = VALUE"],
  ["export-topics", TOPICS, "any; [] for none"],
  ["import-topics", TOPICS, "any; [] for none"],
  ["export-map", LINES, "none"],
  ["import-map", LINES, "none"],
  ["delivery", TEXT, "all"],
  ["publishing", LINES, "at once"],
];

async function list() {
  const [scopes, held] = [[], {}];
  for (let page = { more: true }; page.more; ) {
    page = await command("scope.list", { after: scopes.at(-1)?.name });
    scopes.push(...page.scopes);
    Object.assign(held, page.held);
  }
  return { scopes, held };
}

/** The form for a scope, or for a new one if that has no name. `changed` is called with its name. */
function editor(scope, changed) {
  const name = html("input", { id: "scope-name", required: true });
  const outcome = html("div", { id: "outcome" });
  const fields = KEYS.map(([key, { write, read }, placeholder]) => {
    const text = scope[key] == null ? "" : write(scope[key]);
    const input = html("textarea", { id: `scope-${key}`, rows: text.split("\n").length, placeholder, spellcheck: "false" }, text);
    return { key, text, input, read };
  });
  const send = (verb, keys) => async (event) => {
    event.preventDefault();
    try {
      const request = { name: scope.name ?? name.value, ...keys() };
      await command(`scope.${verb}`, request);
      await changed(request.name);
    } catch (error) {
      show(outcome, problem(error));
    }
  };
  // Only what was edited is sent, so that somebody else's change to another key stands.
  const edited = () => Object.fromEntries(fields
    .filter(({ text, input }) => !scope.name ? input.value.trim() : input.value !== text)
    .map(({ key, input, read }) => [key, input.value.trim() ? read(input.value.trim()) : null]));
  const remove = (event) => confirm(`Delete ${scope.name}, and what waits in it?`) && send("delete", () => ({}))(event);

  return html("form", { class: "card stack", onsubmit: send(scope.name ? "change" : "create", edited) },
    html("div", { class: "row heading" },
      html("h2", {}, scope.name ?? "New scope"),
      html("span", { class: "row" },
        scope.name != null && html("button", { id: "delete", type: "button", onclick: remove }, "Delete"),
        html("button", { id: "apply", class: "primary" }, scope.name ? "Apply" : "Create"))),
    outcome,
    !scope.name && html("label", {}, "name", name),
    fields.map(({ key, input }) => html("label", {}, key, input)));
}

export function scopes() {
  const view = html("div", { id: "scopes" });

  async function load(name) {
    const { scopes, held } = await list();
    const choose = (scope) => show(view, html("div", { class: "split wide-first" },
      html("section", { class: "card" },
        html("div", { class: "row heading" },
          html("h2", {}, "Scopes"),
          html("button", { id: "new-scope", onclick: () => choose({ parents: scope.name && [scope.name] }) }, "New scope")),
        html("p", { class: "quiet" }, "Events go up through export interfaces (↑), and then down through import interfaces (↓)."),
        html("div", { class: "graph" }, graph(scopes, held, scope.name, choose))),
      editor(scope, load)));
    choose(scopes.find((scope) => scope.name === name) ?? scopes[0] ?? {});
  }

  load().catch((error) => show(view, problem(error)));
  return view;
}
