// All retained messages, a page at a time.

import { command } from "./broker.js";
import { button, html, quiet } from "./dom.js";
import { figure, link, outcome, pagedList, payload, table } from "./parts.js";

export function retained(product) {
  const told = outcome("retained-outcome");
  const remove = (topic) => told.confirmed(`Delete what is retained on ${topic}?`, async () => {
    await command("retained.delete", { topic });
    list.refresh();
    return `Nothing is retained on ${topic} now.`;
  });
  const row = ({ topic, bytes, publisher, event }) => [JSON.stringify([topic, publisher]),
    product.hasWildcards ? link("topics", { topic }, topic) : topic,
    event ? payload(event, 200) : quiet("Too large for this list, or kept from you by your rights or scopes."),
    figure(bytes), publisher, product.may("retained.delete") && button("Delete", remove(topic))];
  const list = pagedList({
    id: "retained", title: "Retained messages", hint: "Find a topic",
    load: (wanted) => command("retained.list", wanted),
    render: (page) => table(["Topic", "Payload", "Bytes", "Publisher", ""], page.retained.map(row)),
  });
  return { element: html("div", { class: "stack" }, told.element, list.element), enter: (_query, signal) => list.poll(signal) };
}
