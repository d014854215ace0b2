// The directory of event sources.

import { command, newest } from "./broker.js";
import { button, html, quiet } from "./dom.js";
import { card, clock, heading, link, live, payload, table } from "./parts.js";

const [PAGE, LISTED] = [500, 50];

const eventType = ([name, { description, schema }]) => html("details", { "data-key": name },
  html("summary", {}, html("b", {}, name), description && html("span", { class: "quiet" }, ` ${description}`)),
  html("pre", {}, JSON.stringify(schema ?? {}, null, 2)));

async function details(source) {
  const { sources: [{ description, branch, types }], inherited } = await command("sources.browse", { source, depth: 0 });
  const { events, isCut } = await newest("sources.history", { source }, LISTED);
  const row = (it) => [`${it.time} ${it.topic}`, clock(it.time), it.topic, it.properties.type, payload(it, 300)];
  return [
    html("div", {}, heading(source, link("subscribe", { topic: branch }, "Subscribe to this branch")), description),
    html("div", {}, html("h2", {}, "Event types"), Object.entries({ ...inherited, ...types }).map(eventType)),
    html("div", {},
      html("h2", {}, isCut ? "Some of its events: there are too many to find the latest" : "Its latest events"),
      table(["Time", "Topic", "Type", "Payload"], events.map(row))),
  ];
}

/** Compares by levels, so that `wiki/lunch` follows `wiki` and not `wiki-old`. */
function byLevels(a, b) {
  const [first, second] = [a, b].map((it) => it.source.replaceAll("/", "\0"));
  return first < second ? -1 : 1;
}

export function sources() {
  let [chosen, pages] = [undefined, 1];
  const panel = live({ id: "source" }, async () => (chosen ? details(chosen) : quiet("Choose a source.")));

  function entry({ source, description }) {
    const levels = source.split("/");
    const onclick = () => {
      chosen = source;
      [tree, panel].forEach((it) => it.refresh());
    };
    return html("button", { class: "entry", title: source, "data-key": source, "aria-current": source === chosen && "true", onclick },
      "\u2003".repeat(levels.length - 1), html("b", {}, levels.at(-1)), html("span", { class: "quiet" }, ` ${description}`));
  }
  const tree = live({ id: "sources", class: false }, async () => {
    const all = [];
    let cursor;
    for (let page = 0; page < pages && cursor !== null; page++) {
      const found = await command("sources.browse", { cursor, max: PAGE });
      all.push(...found.sources);
      cursor = found.cursor;
    }
    const more = () => {
      pages++;
      tree.refresh();
    };
    return [all.sort(byLevels).map(entry), cursor ? button("More", more) : !all.length && quiet("None that you may see is registered.")];
  });

  return {
    element: html("div", { class: "split" }, card(heading("Sources"), tree.element), card(panel.element)),
    enter: (_query, signal) => [tree, panel].forEach((it) => it.poll(signal)),
  };
}
