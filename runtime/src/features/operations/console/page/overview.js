// Live rates, and how bridges, sinks and queues stand.

import { command, numberOf } from "./broker.js";
import { chart } from "./chart.js";
import { html, prose } from "./dom.js";
import { card, figure, heading, link, live, table } from "./parts.js";

/** The milliseconds that the chart covers. */
const SPAN = 60_000;

/** The title of each tile, the feature that it is about, its value, and the view that has more, with the command that it needs. */
const TILES = [
  ["Clients", "metrics", (it) => it.clients_connected, "clients", "console.clients"],
  ["Subscriptions", "metrics", (it) => it.subscriptions],
  ["Sessions away", "sessions", (it) => it.sessions_away, "clients", "console.clients"],
  ["Queued", "qos", (it) => it.queued_events],
  ["In mailboxes", "pull", (it) => it.mailbox_events],
  ["Tuples", "space", (it) => it.tuples],
  ["Dropped", "metrics", (it) => Object.values(it.dropped_events_total).reduce((a, b) => a + b, 0), "refusals", "refusals.list"],
  ["Refused", "metrics", (it) => it.refused_requests_total + it.refused_connects_total, "refusals", "refusals.list"],
];

function tiles(product, now) {
  const tile = ([title, , value, view, needed]) => {
    const content = [html("span", { class: "quiet" }, title), html("b", {}, figure(value(now)))];
    const leadsOn = product.may(needed);
    return html(leadsOn ? "a" : "div", { class: "card", href: leadsOn && `#${view}` }, content);
  };
  return html("div", { class: "tiles" }, TILES.filter(([, feature]) => product.has(feature)).map(tile));
}

function rates(readings) {
  const of = (name) => readings.slice(1).map((now, index) => {
    const before = readings[index];
    return [now.time, Math.round(Math.max(0, now[name] - before[name]) / ((now.time - before.time) / 1000))];
  });
  const lines = { in: of("received_events_total"), out: of("sent_events_total") };
  const latest = Object.entries(lines).map(([way, all]) => html("b", { id: way, class: way }, `${figure(all.at(-1)?.[1] ?? 0)} ${way}`));
  return card(heading("Events a second", latest), chart(lines, { label: "Events a second in the last minute", least: 0, most: 1, span: SPAN }));
}

const state = (isWell, well, unwell) => html("b", { class: isWell ? "good" : "error" }, isWell ? well : unwell);

const section = (id, title, titles, rows) =>
  rows.length > 0 && html("section", { id, "data-key": id, class: "card" }, html("h2", {}, title), table(titles, rows));

const bridges = ({ bridge_connected = {}, bridge_backlog_events }) => section("bridges", "Bridges", ["Bridge", "State", "Waiting"],
  Object.entries(bridge_connected).map(([name, isUp]) => [name, name, state(isUp, "connected", "down"), bridge_backlog_events[name]]));

const sinks = ({ sink_up = {}, sink_backlog_events, sink_set_aside_events }) => section("sinks", "Sinks", ["Sink", "State", "Waiting", "Set aside"],
  Object.entries(sink_up).map(([name, isUp]) =>
    [name, name, state(isUp, "writing", "failing"), sink_backlog_events[name], sink_set_aside_events[name]]));

const queues = ({ queue_fill_ratio = [] }) => section("queues", "Queues that are filling", ["Of", "Full", "To end it"],
  queue_fill_ratio.map(({ kind, name, ratio, to_end_it }) => [`${kind} ${name}`,
    [`${kind} `, kind === "session" ? link("clients", { client: name }, name) : name],
    [html("meter", { value: numberOf(ratio), high: 0.75 }), ` ${Math.round(100 * numberOf(ratio))}%`],
    prose(to_end_it)]));

export function overview(product) {
  let readings = [];
  const levels = live({ id: "rates" }, async () => {
    const now = { ...(await command("metrics.read")), time: performance.now() };
    readings = [...readings.filter((it) => it.time >= now.time - SPAN), now];
    return [tiles(product, now), rates(readings), bridges(now), sinks(now), queues(now)];
  });
  const features = html("div", { class: "row" }, product.features.map((name) => html("span", { class: "chip" }, name)));
  return {
    element: html("div", { class: "stack" }, levels.element, card(heading(`Built by Brokersmith ${product.version} with`), features)),
    enter: (_query, signal) => levels.poll(signal),
  };
}
