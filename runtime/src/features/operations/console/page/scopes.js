// The graph of scopes, and the form that changes it.

import { command } from "./broker.js";
import { button, html, quiet, show } from "./dom.js";
import { graph } from "./graph.js";
import { keyField, NAME_KEY, SCOPE_KEYS, valuesOf } from "./keys.js";
import { card, heading, live, outcome } from "./parts.js";

/** Tells the user what the scopes keep from them. Administrators are clients like any other. */
export const membership = live({ id: "membership" }, async () => {
  const { scopes, has_scopes } = await command("console.user");
  return has_scopes && html("p", { class: "notice" }, scopes.length
    ? `You are a member of ${scopes.join(", ")}. Events cross to and from other scopes only as their interfaces allow.`
    : "You are a member of no scope, so you see no event from inside one, and reach none of its members. To change that, add your name to a scope's members.");
});

async function list() {
  const [scopes, held] = [[], {}];
  for (let page = { more: true }; page.more; ) {
    page = await command("scope.list", { after: scopes.at(-1)?.name });
    scopes.push(...page.scopes);
    Object.assign(held, page.held);
  }
  return { scopes, held };
}

/** The form for the scope `name`, or for a new one if that is `null`. `changed` gets the name of the scope to show next. */
function editor({ may }, name, changed) {
  const isNew = name === null;
  const action = isNew ? "scope.create" : "scope.change";
  const fields = (isNew ? [NAME_KEY, ...SCOPE_KEYS] : SCOPE_KEYS).map((it) => keyField(it, { id: `scope-${it.key}` }));
  const told = outcome("outcome");
  const onsubmit = told.of(async () => {
    // Only what was edited is sent, so that somebody else's change to another key stands.
    const request = { name, ...valuesOf(fields.filter((it) => (isNew ? it.read() !== null : it.isEdited()))) };
    await command(action, request);
    fields.filter((it) => it.key in request).forEach((it) => it.write(isNew ? null : request[it.key]));
    await changed(request.name);
    return isNew ? "" : "Applied.";
  });
  const remove = told.confirmed(`Delete ${name}, and what waits in it?`, async () => {
    await command("scope.delete", { name });
    await changed();
  });
  const element = html("form", { class: "card stack", onsubmit },
    heading(name ?? "New scope",
      !isNew && may("scope.delete") && button("Delete", remove, { id: "delete" }),
      may(action) && html("button", { id: "apply", class: "primary" }, isNew ? "Create" : "Apply")),
    told.element, fields.map((it) => it.element));
  const fill = (scope) => fields.filter((it) => !it.isEdited() && it.control !== document.activeElement).forEach((it) => it.write(scope[it.key]));
  return { element, fill };
}

export function scopes(product) {
  /** Each scope keeps its form, and so what was typed into it. */
  const editors = new Map();
  const side = html("div");
  /** The name of the scope whose form is shown, or `null` for a new one. */
  let chosen;

  function open(name, values) {
    if (!editors.has(name)) editors.set(name, editor(product, name, choose));
    const { element, fill } = editors.get(name);
    if (values) fill(values);
    if (!element.isConnected) show(side, element);
    chosen = name;
  }
  function choose(name) {
    chosen = name;
    return picture.refresh();
  }
  const picture = live({ id: "scopes" }, async () => {
    const { scopes, held } = await list();
    const current = chosen === null ? undefined : scopes.find((it) => it.name === chosen) ?? scopes[0];
    open(current?.name ?? null, current);
    return html("div", { class: "graph" }, graph(scopes, held, chosen, (scope) => {
      open(scope.name, scope);
      picture.refresh();
    }));
  });

  const all = card(
    heading("Scopes", product.may("scope.create") && button("New scope", () => open(null, chosen && { parents: [chosen] }), { id: "new-scope" })),
    quiet("Events go up through export interfaces (↑), and then down through import interfaces (↓)."),
    picture.element);
  return { element: html("div", { class: "split wide-first" }, all, side), enter: (_query, signal) => picture.poll(signal) };
}
