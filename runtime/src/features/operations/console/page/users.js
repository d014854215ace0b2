// The users of the password file.

import { command } from "./broker.js";
import { button, html, labelled } from "./dom.js";
import { heading, outcome, pagedList, table } from "./parts.js";

export function users({ may }) {
  const name = html("input", { id: "new-user", required: true, autocomplete: "off" });
  const password = html("input", { id: "new-password", type: "password", required: true, autocomplete: "new-password" });
  const told = outcome("users-outcome");
  const onsubmit = told.of(async () => {
    await command("auth.add-user", { user: name.value, password: password.value });
    password.value = "";
    list.refresh();
    return `${name.value} has that password now.`;
  });
  const remove = (user) => told.confirmed(`Delete ${user}, and disconnect its clients?`, async () => {
    await command("user.delete", { user });
    list.refresh();
    return `${user} is deleted.`;
  });
  const row = (user) => [user, user, may("user.delete") && button("Delete", remove(user), { "data-user": user })];
  const list = pagedList({
    id: "users", title: "Users", hint: "Find a user",
    load: (wanted) => command("user.list", wanted),
    render: (page) => table(["User", ""], page.users.map(row)),
  });
  const form = may("auth.add-user") && html("form", { class: "card stack", onsubmit },
    heading("Add a user, or set a password"),
    labelled("User", name),
    labelled("Password", password),
    html("div", { class: "row" }, html("button", { id: "add-user", class: "primary" }, "Save"), told.element));
  return { element: html("div", { class: "split wide-first" }, list.element, form), enter: (_query, signal) => list.poll(signal) };
}
