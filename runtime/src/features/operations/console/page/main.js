// Signs in, learns what the product has, and offers a view for each part of that.

import { command, signIn } from "./broker.js";
import { byId, html, problem, show } from "./dom.js";
import { overview } from "./overview.js";
import { scopes } from "./scopes.js";
import { sources } from "./sources.js";
import { subscriber } from "./subscribe.js";

const VIEWS = [
  { id: "overview", title: "Overview", feature: "metrics", open: overview },
  { id: "subscribe", title: "Subscribe", feature: "http", open: subscriber },
  { id: "sources", title: "Sources", feature: "sources", open: sources },
  { id: "scopes", title: "Scopes", feature: "scopes", open: scopes },
];

let product;
let visit = new AbortController();

/** Ends the polling and the streams of the view that is shown. */
function leave() {
  visit.abort();
  visit = new AbortController();
}

function navigate() {
  if (!product) return;
  leave();
  const [, id, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const offered = VIEWS.filter((view) => product.features.includes(view.feature));
  const current = offered.find((view) => view.id === id) ?? offered[0];
  const tab = (view) => html("a", { href: `#${view.id}`, "aria-current": view === current && "page" }, view.title);
  show(byId("tabs"), offered.map(tab));
  show(byId("view"), current.open({ product, signal: visit.signal, query: new URLSearchParams(query) }));
}

async function start(user) {
  try {
    product = await command("describe");
  } catch (error) {
    return error.status === 401 ? askWho(user && error) : show(byId("view"), problem(error));
  }
  document.title = `${product.name} console`;
  show(byId("name"), product.name);
  show(byId("who"), user);
  show(byId("switch-user"), user ? "Sign out" : "Sign in").hidden = !product.features.includes("auth");
  byId("switch-user").onclick = () => (user ? location.reload() : askWho());
  navigate();
}

function askWho(error) {
  leave();
  const user = html("input", { id: "user", autocomplete: "username", required: true });
  const password = html("input", { id: "password", type: "password", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(user.value, password.value);
    start(user.value);
  };
  show(byId("view"), html("form", { class: "card stack narrow", onsubmit },
    html("h2", {}, "Sign in"),
    html("label", {}, "User", user),
    html("label", {}, "Password", password),
    error && problem(error),
    html("button", { id: "sign-in", class: "primary" }, "Sign in")));
  user.focus();
}

addEventListener("hashchange", navigate);
start();
