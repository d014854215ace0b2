// The tree of topics, which a subscription fills.

import { button, html, quiet, show, update } from "./dom.js";
import { card, counted, heading, textOf } from "./parts.js";
import { publisher } from "./publish.js";
import { stream } from "./stream.js";
import { topicPanel } from "./topic.js";
import { TopicTree } from "./topic-tree.js";

/** The most topics that are listed below one topic, or for a search. */
const MOST_SHOWN = 200;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

export function topics(product, login) {
  const filter = html("input", { id: "tree-filter", class: "mono", value: "#", required: true, "aria-label": "Topic filter" });
  const search = html("input", { id: "find-topic", type: "search", placeholder: "Find a topic", "aria-label": "Find a topic", oninput: draw });
  const [branches, details] = [html("div", { id: "tree" }), html("div", {}, card(quiet("Choose a topic.")))];
  const [form, opened] = [publisher(product), new Set()];
  let tree, panel;
  const events = stream("tree-status", login, { onevent: (event) => tree.add(event), draw });

  function line(node, title) {
    const { topic, values, children } = node;
    const toggle = () => {
      if (!opened.delete(topic)) opened.add(topic);
      draw();
    };
    const text = values.length > 0 && textOf(values.at(-1));
    const choose = () => (values.length ? (location.hash = `topics?${new URLSearchParams({ topic })}`) : toggle());
    return html("div", { class: "line" },
      button(opened.has(topic) ? "▾" : "▸", toggle,
        { class: "toggle", disabled: !children.size || search.value !== "", "aria-expanded": String(opened.has(topic)), "aria-label": `Below ${topic}` }),
      html("button", { type: "button", class: "entry", "data-topic": topic, "aria-current": topic === tree.watched && "true", onclick: choose },
        html("b", {}, title || "(empty)"),
        text === "" ? html("span", { class: "quiet" }, " empty") : text !== false && html("code", {}, ` = ${text.length > 100 ? `${text.slice(0, 100)}…` : text}`),
        children.size > 0 && html("span", { class: "quiet" }, ` ${counted(node.topics, "topic")}, ${counted(node.events, "event")}`)));
  }

  /** The first of `nodes` in order, and a word on the rest. */
  function listed(nodes, item) {
    const first = [...nodes.take(MOST_SHOWN + 1)];
    const [shown, hasMore] = [first.slice(0, MOST_SHOWN).sort((a, b) => inOrder(a.topic, b.topic)), first.length > MOST_SHOWN];
    return html("ul", {}, shown.map((node) => html("li", { "data-key": node.topic }, item(node))), hasMore && html("li", {}, quiet("There are more: search for them.")));
  }
  const below = ({ children }) => listed(children.values(), (node) => [line(node, node.level), opened.has(node.topic) && below(node)]);

  function draw() {
    if (!branches.isConnected) return;
    update(branches,
      tree.isFull && html("p", { class: "warning" }, "The tree is full, and takes no new topics. Narrow the filter."),
      tree.root.topics === 0 && quiet(tree.root.events ? "Every topic has been cleared." : "No event has come yet, and none is retained that you may read."),
      search.value ? listed(tree.search(search.value), (node) => line(node, node.topic)) : below(tree.root));
    show(pauser, events.isRunning() ? "Stop" : "Go on");
    panel?.draw();
  }

  const pauser = button("Stop", () => (events.isRunning() ? events.stop() : events.start({ topic: filter.value })));
  function begin(event) {
    event?.preventDefault();
    tree = new TopicTree(product.has("retained"), tree?.watched);
    events.start({ topic: filter.value });
  }

  function enter(query, signal) {
    if (!tree) begin();
    const topic = query.get("topic") ?? tree.watched;
    if (topic != null) {
      if (topic !== tree.watched) {
        tree.watch(topic);
        form.topic.value = topic;
      }
      topic.split("/").slice(0, -1).forEach((_, index, levels) => opened.add(levels.slice(0, index + 1).join("/")));
      panel = topicPanel(product, topic, () => tree.watchedValues, signal);
      show(details, panel.element);
    }
    draw();
  }

  const controls = html("form", { class: "row", onsubmit: begin }, filter, html("button", {}, "Subscribe"), pauser, search);
  const element = html("div", { class: "split even" },
    html("div", { class: "stack" }, card(heading("Topics", events.status), controls, branches), form.element),
    details);
  return { element, enter };
}
