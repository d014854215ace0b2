// One topic: its latest and its retained value, and its history, plotted where it has a number.

import { command, newest, numberOf } from "./broker.js";
import { chart } from "./chart.js";
import { button, html, quiet, update } from "./dom.js";
import { clock, heading, link, live, outcome, payload, properties, table } from "./parts.js";

const [MOST_ROWS, MOST_STORED, MOST_FIELDS] = [20, 500, 12];

/** The numbers in a payload, by their paths. */
function numbersIn(data, path = "") {
  if (Number.isFinite(numberOf(data))) return [[path || "value", numberOf(data)]];
  const members = typeof data === "object" ? Object.entries(data ?? {}) : [];
  return members.flatMap(([name, value]) => numbersIn(value, path ? `${path}.${name}` : name));
}

function plot(events, chosen, choose) {
  const readings = events.map(({ time, data }) => [time, new Map(numbersIn(data))]);
  const names = [...new Set(readings.flatMap(([, numbers]) => [...numbers.keys()]))].slice(0, MOST_FIELDS);
  const name = names.includes(chosen) ? chosen : names[0];
  const points = readings.filter(([, numbers]) => numbers.has(name)).map(([time, numbers]) => [time, numbers.get(name)]);
  return points.length > 1 && html("div", { "data-key": "plot", class: "stack" },
    html("div", { class: "row" }, names.map((it) => button(it, () => choose(it), { class: "chip", "aria-pressed": String(it === name) }))),
    chart({ in: points }, { label: `${name} over time` }));
}

async function retainedValues(topic) {
  const { retained } = await command("retained.list", { topic });
  return retained.length === 0 ? quiet("Nothing is retained.") : retained.map(({ event, publisher, qos }) => [
    quiet(`Retained from ${publisher}, at QoS ${qos}`),
    event ? payload(event) : quiet("It is too large, or kept from you by your rights or scopes."),
  ]);
}

/** `seen` gives the events that the page has got on the topic, oldest first. */
export function topicPanel(product, topic, seen, signal) {
  const [latest, history] = [html("div", { id: "latest", class: "stack" }), html("div", { id: "values", class: "stack" })];
  const [retained, told] = [live({ id: "retained-value" }, () => retainedValues(topic)), outcome("history-outcome")];
  let [stored, storedUntil] = [[], 0];
  let plotted;

  function draw() {
    const [last, events] = [seen().at(-1), [...stored, ...seen().filter((it) => it.time > storedUntil)]];
    update(latest, last ? [html("div", { class: "row" }, clock(last.time), properties(last)), payload(last)] : quiet("No event has come on it yet."));
    const choose = (name) => {
      plotted = name;
      draw();
    };
    const rows = events.slice(-MOST_ROWS).reverse().map((it) => [`${it.time} ${it.offset}`, clock(it.time), payload(it, 300)]);
    update(history, plot(events, plotted, choose), table(["Time", "Payload"], rows));
  }
  const readStored = told.of(async () => {
    const { events, isCut } = await newest("history.read", { topic }, MOST_STORED);
    [stored, storedUntil] = [events.reverse(), events.length && Date.now()];
    draw();
    return `${events.length} stored events${isCut ? ", which are not the last" : ""}.`;
  });

  const listsRetained = product.may("retained.list");
  if (listsRetained) retained.poll(signal);
  draw();
  const element = html("section", { id: "topic-panel", class: "card stack" },
    heading(topic, product.may("delivery.explain") && link("explain", { topic }, "Explain its delivery")),
    latest, listsRetained && retained.element,
    heading("History", told.element, product.has("history") && button("Read the stored history", readStored, { id: "read-history" })),
    history);
  return { element, draw };
}
