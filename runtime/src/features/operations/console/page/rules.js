// Live rules, and the form that tries one on the history and saves it.

import { command, newest } from "./broker.js";
import { button, html, quiet, show } from "./dom.js";
import { keyField, NAME_KEY, RULE_KEYS, valuesOf } from "./keys.js";
import { card, clock, heading, live, outcome, payload, table } from "./parts.js";

/** How many of the latest events a rule is tried on. */
const TRIED = 5000;

async function trial(rule) {
  const { events } = await newest("history.read", { topic: rule.topic }, TRIED);
  const { count, published } = await command("rule.try", { rule, events: events.reverse() });
  const row = ({ time, event }, index) => [index, clock(time), event.topic, payload(event, 300)];
  return card(
    heading(`It would have published ${count} for the last ${events.length} events`),
    events.length > 0 && quiet("Those begin at ", clock(events[0].time), ". Nothing was published."),
    table(["Time", "Topic", "Payload"], published.map(row)));
}

export function rules(product) {
  const fields = [NAME_KEY, ...RULE_KEYS].map((it) => keyField(it, { id: `rule-${it.key}` }));
  const [told, tried] = [outcome("rule-outcome"), html("div", { id: "trial" })];
  const written = () => Object.fromEntries(Object.entries(valuesOf(fields)).filter(([, value]) => value !== null));

  /** The name of the rule that the form was filled from. */
  let edited;
  function edit(rule) {
    if (fields.some((it) => it.isEdited()) && !confirm("Discard what you have typed?")) return;
    fields.forEach((it) => it.write(rule[it.key]));
    edited = rule.name;
    [told.element, tried].forEach((it) => show(it));
    fields[0].control.focus();
  }
  const save = told.of(async () => {
    const rule = written();
    const isTaken = rule.name !== edited && (await command("rule.list")).rules.some((it) => it.name === rule.name);
    if (isTaken && !confirm(`There is a rule ${rule.name}. Replace it?`)) return "";
    const { warning } = await command("rule.put", rule);
    edited = rule.name;
    fields.forEach((it) => it.write(rule[it.key]));
    list.refresh();
    return warning ? `Saved, with a warning: ${warning}` : "Saved, and in force.";
  });
  const tryOut = told.of(async () => {
    show(tried);
    show(tried, await trial(written()));
  });
  const remove = (name) => told.confirmed(`Delete the rule ${name}?`, async () => {
    await command("rule.delete", { name });
    list.refresh();
    return `${name} is deleted.`;
  });

  const row = (rule, index) => [rule.name ?? index, rule.name,
    html("div", { class: "mono" }, rule.topic, rule.where && html("div", { class: "quiet" }, `where ${rule.where}`)),
    html("code", {}, rule.publish),
    rule.source === "file" ? quiet("in the settings file")
      : html("div", { class: "row" }, button("Edit", () => edit(rule)), product.may("rule.delete") && button("Delete", remove(rule.name)))];
  const list = live({ id: "rules" }, async () => table(["Name", "Takes", "Publishes on", ""], (await command("rule.list")).rules.map(row)));
  const form = html("form", { class: "card stack", onsubmit: save },
    heading("Rule",
      product.has("history") && product.may("rule.try") && button("Try on the history", tryOut, { id: "try-rule" }),
      product.may("rule.put") && html("button", { id: "save-rule", class: "primary" }, "Save")),
    told.element, fields.map((it) => it.element));
  const all = card(heading("Live rules", button("New rule", () => edit({}))), list.element);
  return {
    element: html("div", { class: "split wide-first" }, html("div", { class: "stack" }, all, tried), form),
    enter: (_query, signal) => list.poll(signal),
  };
}
