// Who is connected, and the page of one client.

import { command } from "./broker.js";
import { button, html, quiet, show } from "./dom.js";
import { card, clock, counted, facts, heading, link, live, outcome, pagedList, table } from "./parts.js";
import { refusalTable } from "./refusals.js";

const stateOf = ({ connected, lasting }) =>
  html("span", { class: connected ? "good" : "quiet" }, connected ? "connected" : "away", lasting && ", persistent");

const subscriptionsOf = ({ subscriptions, unlisted }) => html("div", { class: "mono" },
  subscriptions.map(({ topic, where, qos }) =>
    html("div", {}, topic, html("span", { class: "quiet" }, where && ` where ${where}`, qos > 0 && ` · QoS ${qos}`))),
  unlisted > 0 && `and ${unlisted} more`);

const traffic = (counts) => counts && `${counted(counts[0], "event")}, ${counted(counts[1], "byte")}`;

function clientList(product) {
  const hasDetails = product.has("admin");
  const row = (it) => [it.client, link("clients", { client: it.client }, it.client), it.user, stateOf(it),
    ...(hasDetails ? [it.address, it.queued] : []), subscriptionsOf(it)];
  const titles = ["Client", "User", "State", ...(hasDetails ? ["Address", "Queued"] : []), "Subscriptions"];
  return pagedList({
    id: "clients", title: "Clients", hint: "Find a client or user",
    load: (wanted) => command("console.clients", wanted),
    render: ({ clients }) => table(titles, clients.map(row)),
  });
}

const description = (it) => facts([
  ["State", stateOf(it)],
  ["User", it.user],
  ["Address", it.address],
  ["Listener", it.listener],
  ["Protocol", it.protocol],
  [it.connected ? "Connected since" : "Last connected", it.connected_at && clock(it.connected_at)],
  ["Scopes", it.scopes?.join(", ")],
  ["Published", traffic(it.received)],
  ["Was sent", traffic(it.sent)],
  ["Queued", it.queued],
  ["Missed", it.missed],
  ["Subscriptions", it.subscriptions.length ? subscriptionsOf(it) : "none"],
]);

function clientPage(product, client, signal) {
  const state = live({ id: "client" }, async () => {
    const [found] = (await command("console.clients", { client })).clients;
    return found ? description(found) : quiet("It is not connected to this broker, and has no session here.");
  });
  const refused = live({ id: "client-refusals" }, async () =>
    refusalTable(product, (await command("refusals.list", { containing: client })).refusals.filter((it) => it.client === client)));
  const told = outcome("client-outcome");
  const act = (name, success) => async () => {
    await command(name, { client });
    state.refresh();
    return success;
  };
  const disconnect = told.of(act("client.disconnect", "Disconnected. A persistent session stays."));
  const endSession = told.confirmed(`End the session of ${client}, with its subscriptions and all that is queued?`,
    act("auth.end-session", "The session has ended."));
  const { may } = product;
  state.poll(signal);
  if (may("refusals.list")) refused.poll(signal);
  return html("div", { class: "stack" },
    html("a", { href: "#clients" }, "← All clients"),
    card(
      heading(client,
        may("delivery.explain") && link("explain", { subscriber: client }, "Why does it not get an event?"),
        may("client.disconnect") && button("Disconnect", disconnect, { id: "disconnect" }),
        may("auth.end-session") && button("End session", endSession, { id: "end-session" })),
      told.element, state.element),
    may("refusals.list") && card(heading("Its refusals and drops"), refused.element));
}

export function clients(product) {
  const [element, list] = [html("div"), clientList(product)];
  function enter(query, signal) {
    if (query.has("client")) return show(element, clientPage(product, query.get("client"), signal));
    show(element, list.element);
    list.poll(signal);
  }
  return { element, enter };
}
