// The latest refusals, drops and disconnects, each with its client, topic and cause.

import { command } from "./broker.js";
import { html, prose } from "./dom.js";
import { clock, link, pagedList, table } from "./parts.js";

const KINDS = { refusal: "refused", drop: "dropped", login: "turned away", disconnect: "disconnected" };

function row({ may, hasWildcards }, { number, time, kind, client, user, address, act, topic, cause }) {
  const role = kind === "drop" || act?.startsWith("subscri") ? "subscriber" : "publisher";
  const isEvent = topic && act !== "run" && !/^\$|[+#]/.test(topic);
  return [number, clock(time),
    [html("b", { class: "warning" }, KINDS[kind]), act && ` ${act}`],
    [may("console.clients") ? link("clients", { client }, client) : client,
      html("div", { class: "quiet" }, [user, address].filter(Boolean).join(" at "))],
    isEvent && hasWildcards ? link("topics", { topic }, topic) : topic,
    [prose(cause), isEvent && may("delivery.explain") && [" ", link("explain", { [role]: client, topic }, "Explain")]]];
}

export const refusalTable = (product, all) => table(["Time", "What", "Client", "Topic", "Cause"], all.map((it) => row(product, it)));

export function refusals(product) {
  const list = pagedList({
    id: "refusals", title: "Refusals and drops", hint: "Find a client, topic or cause",
    load: (wanted) => command("refusals.list", wanted),
    render: (page) => refusalTable(product, page.refusals),
  });
  return { element: list.element, enter: (_query, signal) => list.poll(signal) };
}
