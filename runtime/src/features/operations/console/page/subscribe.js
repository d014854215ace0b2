// The subscription editor, and what it matches.

import { command } from "./broker.js";
import { button, debounced, html, labelled, problem, show, update } from "./dom.js";
import { card, clock, heading, payload, properties } from "./parts.js";
import { publisher } from "./publish.js";
import { stream } from "./stream.js";

const MOST_MATCHES = 100;

/** A call of each built-in operator, to start from. The languages that are not here have no such text. */
const SQL = {
  sequence: "sequence(status = 'Fail', temp < 90, within: 5s, by: device)",
  silence: "silence(TRUE, for: 30s, by: $topic)",
  window: "window(TRUE, size: 10s, by: device, avg: temp)",
  changed: "changed(temp, by: device, delta: 1)",
  alarm: "alarm(temp > 90, until: temp < 85, by: device)",
};
const ETCL = {
  sequence: "sequence($status == 'Fail', $temp < 90, within: 5s, by: $device)",
  silence: "silence(TRUE, for: 30s, by: $device)",
  window: "window(TRUE, size: 10s, by: $device, avg: $temp)",
  changed: "changed($temp, by: $device, delta: 1)",
  alarm: "alarm($temp > 90, until: $temp < 85, by: $device)",
};
const CALLS = { sql: SQL, cesql: { ...SQL, silence: "silence(TRUE, for: 30s, by: device)" }, etcl: ETCL };
const POLICIES = {
  push: "push",
  batch: "batch(size: 100, every: 1s)",
  conflate: "conflate(by: $topic, every: 1s)",
  priority: "priority(by: severity)",
};

const match = (event) => html("div", { "data-key": event.number },
  html("div", { class: "row" }, clock(event.time), html("b", {}, event.topic), properties(event)), payload(event));

/** A mailbox would go on filling after the page has gone, and in the end refuse publishers. */
function refuseMailbox({ topic, notify = "" }) {
  const keys = topic.match(/^(?:\$share\/[^/]*\/)?\$sub\/([^/]*)/)?.[1] ?? "";
  if (/^\s*pull\b/i.test(notify) || /notify=\s*pull\b/i.test(keys)) {
    throw new Error("The console does not use `pull`, since the mailbox would go on filling after you stop.");
  }
}

export function subscriber(product, login) {
  const fields = {
    topic: html("input", { id: "topic", class: "mono", required: true, value: product.hasWildcards && "#" }),
    where: html("textarea", { id: "where", rows: 3, spellcheck: "false" }),
    dialect: html("select", { id: "dialect", onchange: () => offerCalls() }, product.languages.map((name) => html("option", {}, name))),
    notify: html("input", { id: "notify", class: "mono", placeholder: "push" }),
  };
  const [verdict, list] = [html("div", { id: "verdict", "aria-live": "polite" }), html("div", { id: "matches" })];
  const toggle = html("button", { id: "subscribe", class: "primary" }, "Subscribe");
  let [matches, count] = [[], 0];
  /** The subscription that was last started, as JSON. */
  let inForce;

  const events = stream("status", login, {
    onevent(event) {
      if (matches.unshift({ ...event, number: count++ }) > MOST_MATCHES) matches.pop();
    },
    draw() {
      update(list, matches.map(match));
      update(toggle, events.isRunning() ? "Stop" : "Subscribe");
    },
  });
  const wanted = () => {
    const given = Object.entries(fields).filter(([name, field]) => field.value && (name !== "dialect" || fields.where.value));
    return { topic: "", ...Object.fromEntries(given.map(([name, field]) => [name, field.value])) };
  };

  /** Checks what is typed. It then takes the place of a subscription that runs, or begins if `mustStart`. */
  async function check(mustStart) {
    const asked = wanted();
    const isCurrent = () => JSON.stringify(asked) === JSON.stringify(wanted());
    try {
      refuseMailbox(asked);
      const { warning } = await command("subscription.check", asked);
      if (!isCurrent()) return;
      if (mustStart || (events.isRunning() && inForce !== JSON.stringify(asked))) {
        [matches, inForce] = [[], JSON.stringify(asked)];
        events.start(asked);
      }
      const valid = events.isRunning() ? "Valid, and in force" : "Valid";
      show(verdict, html("span", { class: warning ? "warning" : "good" }, warning ? `${valid}, with a warning ${warning}` : `${valid}.`));
    } catch (error) {
      if (isCurrent()) show(verdict, problem(error), events.isRunning() && html("p", { class: "warning" }, "The last valid one still runs."));
    }
  }
  const checkSoon = debounced(check);

  const chips = (field, names, calls) => names.map((name) => button(name, () => {
    field.value = Object.hasOwn(calls, name) ? calls[name] : `${name}()`;
    field.focus();
    checkSoon();
  }, { class: "chip", "data-call": name }));
  const calls = html("div", { class: "row offers" });
  function offerCalls() {
    const own = CALLS[fields.dialect.value];
    show(calls, own && chips(fields.where, [...product.operators, ...product.functions], own));
  }
  offerCalls();

  function onsubmit(event) {
    event.preventDefault();
    if (!events.isRunning()) return check(true);
    events.stop();
    show(verdict);
  }
  const policies = product.policies.filter((name) => name !== "pull");
  const form = html("form", { class: "card stack", oninput: checkSoon, onsubmit },
    heading("Subscription"),
    labelled("Topic filter", fields.topic),
    product.languages.length > 1 && labelled("Language", fields.dialect),
    product.languages.length > 0 && [labelled("Where", fields.where), calls],
    policies.some((name) => name !== "push") &&
      [labelled("Notify", fields.notify), html("div", { class: "row offers" }, chips(fields.notify, policies, POLICIES))],
    html("div", { class: "row" }, toggle, verdict));
  return {
    element: html("div", { class: "split" }, html("div", { class: "stack" }, form, publisher(product).element), card(heading("Matches", events.status), list)),
    enter(query) {
      if (!query.has("topic")) return;
      fields.topic.value = query.get("topic");
      check();
    },
  };
}
