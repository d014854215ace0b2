// Live rates, and who is connected.

import { command } from "./broker.js";
import { html, problem, show, svg } from "./dom.js";

/** How many readings, a second apart, the chart has. */
const SPAN = 60;
const figure = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** The title of each tile, the feature that it is about, and its value. */
const TILES = [
  ["Clients", "metrics", (it) => it.clients_connected],
  ["Subscriptions", "metrics", (it) => it.subscriptions],
  ["Sessions away", "sessions", (it) => it.sessions_away],
  ["Queued", "qos", (it) => it.queued_events],
  ["In mailboxes", "pull", (it) => it.mailbox_events],
  ["Tuples", "space", (it) => it.tuples],
  ["Dropped", "metrics", (it) => Object.values(it.dropped_events_total).reduce((a, b) => a + b, 0)],
  ["Refused", "metrics", (it) => it.refused_requests_total + it.refused_connects_total],
];

/** Fills an element each second. A refusal ends that, since each would be logged. */
async function poll(element, signal, render) {
  while (!signal.aborted) {
    try {
      if (!document.hidden) show(element, await render());
    } catch (error) {
      show(element, problem(error));
      if (error.status === 401 || error.status === 403) return;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

function chart(readings) {
  const rates = (name) => readings.slice(1).map((now, index) => {
    const before = readings[index];
    return Math.max(0, (now[name] - before[name]) / ((now.time - before.time) / 1000));
  });
  const series = { in: rates("received_events_total"), out: rates("sent_events_total") };
  const peak = Math.max(1, ...series.in, ...series.out);
  const points = (all) => all.map((rate, index) => `${SPAN - all.length + index},${98 - (rate / peak) * 94}`).join(" ");
  return html("section", { class: "card" },
    html("div", { class: "row heading" },
      html("h2", {}, "Events a second"),
      html("span", { class: "row" },
        Object.entries(series).map(([way, all]) => html("b", { id: way, class: way }, `${figure(all.at(-1) ?? 0)} ${way}`)),
        html("span", { class: "quiet" }, `last minute, peak ${figure(peak)}`))),
    svg("svg", { class: "chart", viewBox: `0 0 ${SPAN - 1} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
      Object.entries(series).map(([way, all]) => svg("polyline", { class: way, points: points(all) }))));
}

function clientRow({ client, user, connected, lasting, subscriptions, unlisted }) {
  const line = (it) => html("div", {}, it.topic, it.where && html("span", { class: "quiet" }, `  where ${it.where}`));
  return html("tr", {},
    html("td", {}, client),
    html("td", {}, user),
    html("td", { class: connected ? "good" : "quiet" }, connected ? "connected" : "away", lasting && ", lasting"),
    html("td", { class: "mono" }, subscriptions.map(line), unlisted > 0 && `and ${unlisted} more`));
}

export function overview({ product, signal }) {
  const [rates, clients] = [html("div", { id: "rates", class: "stack" }), html("div", { id: "clients" })];
  const search = html("input", { type: "search", placeholder: "Find a client or user", "aria-label": "Find a client or user" });
  let readings = [];

  poll(rates, signal, async () => {
    const now = { ...(await command("metrics.read")), time: performance.now() };
    readings = [...readings.slice(-SPAN), now];
    const tile = ([title, , value]) =>
      html("div", { class: "card" }, html("span", { class: "quiet" }, title), html("b", {}, figure(value(now))));
    const tiles = TILES.filter(([, feature]) => product.features.includes(feature));
    return [html("div", { class: "tiles" }, tiles.map(tile)), chart(readings)];
  });
  poll(clients, signal, async () => {
    const reply = await command("console.clients", { containing: search.value });
    const heading = html("tr", {}, ["Client", "User", "State", "Subscriptions"].map((it) => html("th", {}, it)));
    const rows = reply.clients.sort((a, b) => a.client.localeCompare(b.client)).map(clientRow);
    return [
      rows.length ? html("table", {}, heading, rows) : html("p", { class: "quiet" }, "None."),
      reply.more && html("p", { class: "quiet" }, "There are more: search to find them."),
    ];
  });

  return html("div", { class: "stack" },
    rates,
    html("section", { class: "card" }, html("div", { class: "row heading" }, html("h2", {}, "Clients"), search), clients),
    html("section", { class: "card" },
      html("h2", {}, `Built by Brokersmith ${product.version} with`),
      html("div", { class: "row" }, product.features.map((name) => html("span", { class: "chip" }, name)))));
}
