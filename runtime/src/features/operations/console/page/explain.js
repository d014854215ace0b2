// Shows the way of an event from a publisher to a subscriber, stage by stage.

import { command } from "./broker.js";
import { html, labelled, prose, quiet, show } from "./dom.js";
import { card, heading, outcome } from "./parts.js";

const STAGES = {
  "write-right": "Right to publish", "input-filters": "Input filters", "other-queues": "Other queues", session: "Session",
  scopes: "Scopes", "read-right": "Right to read", topic: "Topic", where: "Filter", operator: "Operator", group: "Shared group",
  "output-filters": "Output filters", policy: "Policy", queue: "Queue",
};
const MARKS = { pass: "✓", fail: "✕", depends: "?" };

function part({ condition, holds, values }) {
  const read = Object.entries(values).map(([name, value]) => `${name} is ${value === null ? "missing" : JSON.stringify(value)}`);
  return html("div", { class: "part" },
    html("b", { class: holds ? "good" : "error" }, holds ? "true " : holds === null ? "unknown " : "false "),
    html("code", {}, condition), read.length > 0 && html("span", { class: "quiet" }, ` · ${read.join(", ")}`));
}

const stage = ({ stage, verdict, reason, parts = [] }) => html("li", { "data-stage": stage, "data-verdict": verdict },
  html("span", { class: "mark", role: "img", "aria-label": verdict }, MARKS[verdict]),
  html("div", {}, html("b", {}, STAGES[stage]), " ", prose(reason), parts.map(part)));

/** The stages that all subscriptions share, and then a branch for each. */
function path({ delivered, steps }) {
  const branches = Map.groupBy(steps, (step) => step.subscription);
  const mayArrive = [...branches].some(([name, all]) => name && all.every((it) => it.verdict !== "fail"));
  const [kind, verdict] = delivered ? ["good", "It would be delivered."]
    : mayArrive ? ["warning", "It may be delivered."] : ["error", "It would not be delivered."];
  return [
    html("h2", { class: kind }, verdict),
    [...branches].map(([name, all]) => html("div", { class: name && "branch" },
      name && html("code", {}, name), html("ol", { class: "path" }, all.map(stage)))),
  ];
}

export function explain() {
  const input = (name, attributes) => html("input", { id: `explain-${name}`, class: "mono", ...attributes });
  const fields = {
    publisher: input("publisher", { required: true }),
    user: input("user", { placeholder: "that of its session" }),
    topic: input("topic", { required: true }),
    data: html("textarea", { id: "explain-data", rows: 3, spellcheck: "false" }),
    qos: html("select", { id: "explain-qos" }, [1, 0, 2].map((it) => html("option", {}, it))),
    subscriber: input("subscriber", { required: true }),
  };
  const [told, answer] = [outcome("explain-outcome"), html("div", { id: "explanation", class: "stack", "aria-live": "polite" })];
  const onsubmit = told.of(async () => {
    const given = Object.entries(fields).filter(([, field]) => field.value).map(([name, field]) => [name, field.value]);
    show(answer);
    show(answer, path(await command("delivery.explain", { ...Object.fromEntries(given), qos: Number(fields.qos.value) })));
  });
  const form = html("form", { class: "card stack", onsubmit },
    heading("Why does an event not arrive?"),
    labelled("Client id of the publisher", fields.publisher),
    labelled("Its user", fields.user),
    labelled("Topic", fields.topic),
    labelled("Payload", fields.data),
    labelled("QoS", fields.qos),
    labelled("Client id of the subscriber", fields.subscriber),
    html("div", { class: "row" }, html("button", { id: "explain", class: "primary" }, "Explain"), told.element));
  show(answer, quiet("The broker takes the event through its stages, and publishes nothing."));
  return {
    element: html("div", { class: "split" }, form, card(answer)),
    enter: (query) => Object.entries(fields).forEach(([name, field]) => query.has(name) && (field.value = query.get(name))),
  };
}
