// The form that publishes an event, and sets or clears a retained one.

import { publish } from "./broker.js";
import { button, html, labelled } from "./dom.js";
import { heading, outcome } from "./parts.js";

export function publisher(product) {
  const topic = html("input", { id: "publish-topic", class: "mono", required: true });
  const payload = html("textarea", { id: "publish-payload", rows: 2, spellcheck: "false" });
  const retain = html("input", { id: "retain", type: "checkbox" });
  const told = outcome("published");
  const onsubmit = told.of(async () => {
    await publish(topic.value, payload.value, retain.checked);
    return retain.checked ? "Published, and retained." : "Published.";
  });
  const clear = told.of(async () => {
    if (!topic.reportValidity()) return "";
    await publish(topic.value, "", true);
    return "Cleared.";
  });
  const element = html("form", { class: "card stack", onsubmit },
    heading("Publish"),
    labelled("Topic", topic),
    labelled("Payload", payload),
    html("div", { class: "row" },
      html("button", { id: "publish" }, "Publish"),
      product.has("retained") && [html("label", { class: "row" }, retain, "Retain"), button("Clear retained", clear, { id: "clear" })],
      told.element));
  return { element, topic };
}
