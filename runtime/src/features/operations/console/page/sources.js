// The directory of event sources.

import { command } from "./broker.js";
import { html, problem, show } from "./dom.js";

const eventType = ([name, { description, schema }]) => html("details", {},
  html("summary", {}, html("b", {}, name), description && html("span", { class: "quiet" }, ` ${description}`)),
  html("pre", {}, JSON.stringify(schema ?? {}, null, 2)));

async function details({ source, description, branch, types }) {
  const [{ inherited }, history] = await Promise.all([
    command("sources.browse", { source, depth: 0 }),
    command("sources.history", { source, since: "1h", max: 20 }),
  ]);
  const row = ({ time, topic, properties, data }) => html("tr", {},
    html("td", { class: "quiet mono" }, new Date(time).toLocaleTimeString("en-GB")),
    html("td", {}, topic),
    html("td", {}, properties.type),
    html("td", { class: "mono" }, JSON.stringify(data).slice(0, 300)));
  return [
    html("div", {},
      html("div", { class: "row heading" },
        html("h2", {}, source),
        html("a", { href: `#subscribe?${new URLSearchParams({ topic: branch })}` }, "Subscribe to this branch")),
      description),
    html("div", {}, html("h2", {}, "Event types"), Object.entries({ ...inherited, ...types }).map(eventType)),
    html("div", {},
      html("h2", {}, history.more ? "The first events of the last hour" : "Events of the last hour"),
      history.events.length ? html("table", {}, history.events.map(row)) : html("p", { class: "quiet" }, "None.")),
  ];
}

export function sources() {
  const tree = html("div", { id: "sources" });
  const panel = html("section", { id: "source", class: "card stack" }, html("p", { class: "quiet" }, "Choose a source."));

  function entry(source) {
    const levels = source.source.split("/");
    const onclick = async () => {
      tree.querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.setAttribute("aria-current", "true");
      const content = await details(source).catch(problem);
      if (button.hasAttribute("aria-current")) show(panel, content);
    };
    const button = html("button", { class: "source", title: source.source, onclick },
      html("b", {}, levels.at(-1)), html("span", { class: "quiet" }, ` ${source.description}`));
    button.style.paddingLeft = `${levels.length * 16 - 8}px`;
    return button;
  }

  async function load(cursor) {
    const page = await command("sources.browse", { cursor, max: 500 });
    tree.append(...page.sources.map(entry));
    if (!tree.firstChild && !page.cursor) show(tree, html("p", { class: "quiet" }, "None that you may see is registered."));
    if (!page.cursor) return;
    const more = html("button", { onclick: () => (more.remove(), load(page.cursor).catch(fail)) }, "More");
    tree.append(more);
  }
  const fail = (error) => tree.append(problem(error));

  load().catch(fail);
  return html("div", { class: "split" }, html("section", { class: "card" }, html("h2", {}, "Sources"), tree), panel);
}
