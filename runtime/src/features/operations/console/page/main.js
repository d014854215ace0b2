// Signs in, learns what the product has and the user may do, and offers the views that fit.

import { command, forgetLogin, isAnswering, isFinal, pause, signIn } from "./broker.js";
import { clients } from "./clients.js";
import { byId, html, labelled, problem, show, update } from "./dom.js";
import { explain } from "./explain.js";
import { overview } from "./overview.js";
import { refusals } from "./refusals.js";
import { retained } from "./retained.js";
import { rules } from "./rules.js";
import { membership, scopes } from "./scopes.js";
import { sources } from "./sources.js";
import { subscriber } from "./subscribe.js";
import { topics } from "./topics.js";
import { users } from "./users.js";

/**
 * `make` gives a view's `element`, and its `enter(query, signal)`, which begins what lasts until the view is left.
 * A view with `seesEvents` shows only what the user's scopes let through.
 */
const VIEWS = [
  { id: "overview", title: "Overview", make: overview, isOffered: ({ may }) => may("metrics.read") },
  { id: "topics", title: "Topics", make: topics, isOffered: ({ hasWildcards }) => hasWildcards, seesEvents: true },
  { id: "subscribe", title: "Subscribe", make: subscriber, seesEvents: true },
  { id: "retained", title: "Retained", make: retained, isOffered: ({ may }) => may("retained.list"), seesEvents: true },
  { id: "clients", title: "Clients", make: clients, isOffered: ({ may }) => may("console.clients") },
  { id: "refusals", title: "Refusals", make: refusals, isOffered: ({ may }) => may("refusals.list") },
  { id: "explain", title: "Explain", make: explain, isOffered: ({ may }) => may("delivery.explain") },
  { id: "rules", title: "Rules", make: rules, isOffered: ({ may }) => may("rule.list") },
  { id: "users", title: "Users", make: users, isOffered: ({ may }) => may("user.list") },
  { id: "sources", title: "Sources", make: sources, isOffered: ({ has }) => has("sources"), seesEvents: true },
  { id: "scopes", title: "Scopes", make: scopes, isOffered: ({ may }) => may("scope.list") },
];

/** The reply to `describe`, with `has(feature)`, and `may(command)` for the commands that need a right. */
let product;
/** Views are made once for each sign-in, so they keep what was typed. */
const made = new Map();
/** `login` ends what lasts for a sign-in, and `visit` what lasts while one view is shown. */
let [login, visit] = [new AbortController(), new AbortController()];

function navigate() {
  if (!product) return;
  visit.abort();
  visit = new AbortController();
  const [, id, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const offered = VIEWS.filter(({ isOffered }) => isOffered?.(product) ?? true);
  const current = offered.find((view) => view.id === id) ?? offered[0];
  const tab = (view) => html("a", { href: `#${view.id}`, "aria-current": view === current && "page" }, view.title);
  update(byId("tabs"), offered.map(tab));
  if (!made.has(current)) made.set(current, current.make(product, login.signal));
  const { element, enter } = made.get(current);
  if (!element.isConnected) show(byId("view"), current.seesEvents && product.has("scopes") && membership.element, element);
  if (membership.element.isConnected) membership.poll(visit.signal);
  enter(new URLSearchParams(query), visit.signal);
}

/** `hasPassword` says that one has just been entered. */
async function start(hasPassword) {
  let described, who;
  try {
    described = await command("describe");
    who = await command("console.user");
  } catch (error) {
    if (hasPassword) forgetLogin();
    if (hasPassword || error.status === 401) return showSignIn(hasPassword && error);
    show(byId("view"), problem(error));
    return isFinal(error) || pause(1000).then(start);
  }
  const has = (feature) => described.features.includes(feature);
  const may = (name) => who.may_run.includes(name);
  product = { ...described, has, may, hasWildcards: has("topic") || has("content") };
  document.title = `${product.name} console`;
  show(byId("name"), product.name);
  show(byId("who"), who.user ?? (who.has_users ? "anonymous" : "This broker has no users, so nobody signs in."));
  // A user who was signed in by a certificate cannot sign out.
  const change = show(byId("switch-user"), who.user ? "Sign out" : "Sign in");
  change.hidden = !who.has_users || (who.user != null && !hasPassword);
  change.onclick = () => (who.user ? location.reload() : showSignIn());
  navigate();
}

function showSignIn(error) {
  [login, visit].forEach((it) => it.abort());
  [login, product] = [new AbortController(), undefined];
  made.clear();
  show(byId("tabs"));
  byId("switch-user").hidden = true;
  const user = html("input", { id: "user", autocomplete: "username", required: true, value: byId("user")?.value });
  const password = html("input", { id: "password", type: "password", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(user.value, password.value);
    start(true);
  };
  show(byId("view"), html("form", { class: "card stack narrow", onsubmit },
    html("h2", {}, "Sign in"),
    labelled("User", user),
    labelled("Password", password),
    error && problem(error),
    html("button", { id: "sign-in", class: "primary" }, "Sign in")));
  (error ? password : user).focus();
}

/** A broker that hangs closes no connection, so only asking shows it. */
async function watchHealth() {
  for (;; await pause(1000)) {
    if (!document.hidden) byId("offline").hidden = await isAnswering();
  }
}

addEventListener("hashchange", () => {
  navigate();
  // The link that led here may be gone.
  if (document.activeElement === document.body) Object.assign(byId("view"), { tabIndex: -1 }).focus({ preventScroll: true });
});
start();
watchHealth();
