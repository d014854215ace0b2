// The subscription editor, and what it matches.

import { command, publish, subscribe } from "./broker.js";
import { debounced, html, problem, show } from "./dom.js";

const MAX_MATCHES = 100;
const MAX_TEXT = 2000;

/** A call of each built-in operator and policy, to start from. */
const CALLS = new Map(Object.entries({
  sequence: "sequence(status = 'Fail', temp < 90, within: 5s, by: device)",
  silence: "silence(TRUE, for: 30s, by: $topic)",
  window: "window(TRUE, size: 10s, by: device, avg: temp)",
  push: "push",
  batch: "batch(size: 100, every: 1s)",
  conflate: "conflate(by: $topic, every: 1s)",
  priority: "priority(by: severity)",
  pull: "pull(mailbox: 'console')",
}));

function match({ json, time }) {
  const { topic, properties, data, data_base64 } = JSON.parse(json);
  // The broker's own text, since parsing would round large numbers.
  const raw = json.match(/^\{"topic":"(?:[^"\\]|\\.)*","properties":\{(?:"(?:[^"\\]|\\.)*"[:,]?)*\},"data":(.*)\}$/s)?.[1];
  const payload = data_base64 ? `Base64: ${data_base64}` : typeof data === "string" ? data : raw ?? JSON.stringify(data);
  return html("div", {},
    html("div", { class: "row" },
      html("span", { class: "quiet mono" }, time.toLocaleTimeString("en-GB")),
      html("b", {}, topic),
      Object.entries(properties).map(([name, value]) => html("span", { class: "chip" }, `${name}: ${value}`))),
    html("pre", {}, payload.length > MAX_TEXT ? `${payload.slice(0, MAX_TEXT)}…` : payload));
}

/** Shows the newest matches. It draws a few times a second, however fast they come. */
async function follow(events, list, status) {
  let [count, lost, fresh, timer] = [0, 0, []];
  const draw = () => {
    timer = undefined;
    show(list, [...fresh.splice(0).reverse().map(match), ...list.children].slice(0, MAX_MATCHES));
    show(status, `${count} so far`, lost > 0 && `, ${lost} lost`);
  };
  draw();
  try {
    for await (const { type, json } of events) {
      if (type === "end") throw new Error(JSON.parse(json).message);
      if (type === "lost") lost += JSON.parse(json).lost;
      if (!type) count++;
      if (!type && fresh.push({ json, time: new Date() }) > MAX_MATCHES) fresh.shift();
      timer ??= setTimeout(draw, 100);
    }
  } finally {
    clearTimeout(timer);
    draw();
  }
  throw new Error("The broker has ended the stream.");
}

function publisher() {
  const topic = html("input", { id: "publish-topic", class: "mono", required: true });
  const payload = html("textarea", { id: "publish-payload", rows: 2 });
  const outcome = html("div", { id: "published" });
  const onsubmit = (event) => {
    event.preventDefault();
    publish(topic.value, payload.value)
      .then(() => html("span", { class: "good" }, "Published."), problem)
      .then((it) => show(outcome, it));
  };
  return html("form", { class: "card stack", onsubmit },
    html("h2", {}, "Try it with an event"),
    html("label", {}, "Topic", topic),
    html("label", {}, "Payload", payload),
    html("div", { class: "row" }, html("button", { id: "publish" }, "Publish"), outcome));
}

export function subscriber({ product, signal, query }) {
  const hasWildcards = product.features.some((name) => name === "topic" || name === "content");
  const fields = {
    topic: html("input", { id: "topic", class: "mono", required: true, value: query.get("topic") ?? (hasWildcards && "#") }),
    where: html("textarea", { id: "where", rows: 3, spellcheck: "false", placeholder: "temp > 90" }),
    dialect: html("select", { id: "dialect" }, product.languages.map((name) => html("option", {}, name))),
    notify: html("input", { id: "notify", class: "mono", placeholder: "push" }),
  };
  const [verdict, list] = [html("div", { id: "verdict" }), html("div", { id: "matches" })];
  const status = html("span", { id: "status", class: "quiet" }, "not subscribed");
  const toggle = html("button", { id: "subscribe", class: "primary" }, "Subscribe");
  let stream;

  const wanted = () => {
    const given = Object.entries(fields).filter(([name, field]) => field.value && (name !== "dialect" || fields.where.value));
    return Object.fromEntries(given.map(([name, field]) => [name, field.value]));
  };
  const check = debounced(async () => {
    const asked = JSON.stringify(wanted());
    const answer = await command("subscription.check", wanted()).then(({ warning }) => html("span", { class: warning ? "" : "good" }, warning ? `Valid, with a warning ${warning}` : "Valid."), problem);
    if (asked === JSON.stringify(wanted())) show(verdict, answer);
  });
  const offer = (field, names) => html("div", { class: "row offers" }, names.map((name) => {
    const onclick = () => {
      field.value = CALLS.get(name) ?? `${name}()`;
      field.focus();
      check();
    };
    return html("button", { type: "button", class: "chip", "data-call": name, onclick }, name);
  }));
  const onsubmit = async (event) => {
    event.preventDefault();
    if (stream) return stream.abort();
    stream = new AbortController();
    show(toggle, "Stop");
    show(list);
    try {
      await follow(await subscribe(wanted(), AbortSignal.any([signal, stream.signal])), list, status);
    } catch (error) {
      if (!stream.signal.aborted) show(verdict, problem(error));
    }
    stream = undefined;
    show(toggle, "Subscribe");
  };

  return html("div", { class: "split" },
    html("div", { class: "stack" },
      html("form", { class: "card stack", oninput: check, onsubmit },
        html("h2", {}, "Subscription"),
        html("label", {}, "Topic filter", fields.topic),
        product.languages.length > 1 && html("label", {}, "Language", fields.dialect),
        product.languages.length > 0 && [
          html("label", {}, "Where", fields.where),
          offer(fields.where, [...product.operators, ...product.functions]),
        ],
        product.policies.some((name) => name !== "push") && [
          html("label", {}, "Notify", fields.notify),
          offer(fields.notify, product.policies),
        ],
        html("div", { class: "row" }, toggle, verdict)),
      publisher()),
    html("section", { class: "card" }, html("div", { class: "row heading" }, html("h2", {}, "Matches"), status), list));
}
