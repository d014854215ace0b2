// What several views are made of.

import { isFinal, pause } from "./broker.js";
import { button, debounced, html, problem, quiet, show, update } from "./dom.js";

export const figure = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The time of day, after the date unless that is today's. */
export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString("sv")} `;
  return html("time", { class: "quiet mono" }, day + date.toLocaleTimeString("en-GB"));
}

export const link = (view, query, ...content) => html("a", { href: `#${view}?${new URLSearchParams(query)}` }, content);

export const heading = (title, ...actions) =>
  html("div", { class: "row heading" }, html("h2", {}, title), html("span", { class: "row" }, actions));

export const card = (...content) => html("section", { class: "card stack" }, content);

export const facts = (pairs) => html("dl", {}, pairs
  .filter(([, value]) => value != null && value !== false && value !== "")
  .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

/** Each row is a unique key, and then its cells. On a phone, each cell stands beside its title. */
export function table(titles, rows, none = "None.") {
  const cell = (content, column) => html("td", { "data-title": titles[column] }, html("div", {}, content));
  return rows.length === 0 ? quiet(none) : html("table", {},
    html("thead", {}, html("tr", {}, titles.map((title) => html("th", {}, title)))),
    html("tbody", {}, rows.map(([key, ...cells]) => html("tr", { "data-key": key }, cells.map(cell)))));
}

export const textOf = ({ data, data_base64 }) =>
  (data_base64 ? `Base64: ${data_base64}` : typeof data === "string" ? data : JSON.stringify(data) ?? "");

/** A payload, with a mark where it is cut. */
export function payload(event, most = 2000) {
  const text = textOf(event);
  const mark = text.length > most && html("span", { class: "warning" }, ` … and ${text.length - most} more characters`);
  return html("pre", {}, text.slice(0, most), mark);
}

export const properties = (event) =>
  Object.entries(event.properties).map(([name, value]) => html("span", { class: "chip" }, `${name}: ${value}`));

/** An element that `render` fills at each `refresh`, and again and again during a `poll`. */
export function live(attributes, render) {
  const element = html("div", { class: "stack", ...attributes });
  let latest = 0;
  /** Tells whether it is worth asking again. */
  async function refresh() {
    const turn = ++latest;
    const [content, error] = await render().then((it) => [it], (failure) => [problem(failure), failure]);
    if (turn === latest) update(element, content);
    return !error || !isFinal(error);
  }
  async function poll(signal) {
    while (!signal.aborted) {
      const start = performance.now();
      if (!document.hidden && !(await refresh())) return;
      // A slow list is asked for less often, to spare the broker.
      await pause(Math.min(10_000, Math.max(1000, 5 * (performance.now() - start))));
    }
  }
  return { element, refresh, poll };
}

/** A searchable list. `load` gets a page by `{containing, cursor}`, and `render` shows it. */
export function pagedList({ id, title, hint, load, render }) {
  let cursors = [undefined];
  const turnTo = (wanted) => {
    cursors = wanted;
    list.refresh();
  };
  const search = html("input", { id: `find-${id}`, type: "search", placeholder: hint, "aria-label": hint });
  search.oninput = debounced(() => turnTo([undefined]));
  const list = live({ id }, async () => {
    const trail = cursors;
    const page = await load({ containing: search.value, cursor: trail.at(-1) });
    return [render(page), (trail.length > 1 || page.cursor != null) && html("div", { class: "row pager" },
      button("Previous", () => turnTo(trail.slice(0, -1)), { disabled: trail.length === 1 }),
      html("span", { class: "quiet" }, `Page ${trail.length}`),
      button("Next", () => turnTo([...trail, page.cursor]), { disabled: page.cursor == null }))];
  });
  return { ...list, element: card(heading(title, search), list.element) };
}

/**
 * An element that shows how an action ended. `of` makes an event handler of an action, which returns the words for
 * its success. `confirmed` does the same, but asks a question first.
 */
export function outcome(id) {
  const element = html("div", { id, "aria-live": "polite" });
  const of = (action) => async (event) => {
    event.preventDefault();
    show(element);
    try {
      show(element, html("span", { class: "good" }, await action(event)));
    } catch (error) {
      show(element, problem(error));
    }
  };
  const confirmed = (question, action) => of(() => confirm(question) && action());
  return { element, of, confirmed };
}
