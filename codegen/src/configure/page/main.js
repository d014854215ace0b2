// Keeps the tree, the text and the checker's findings in step.

import { byId, debounced, html, problem, prose, show } from "./dom.js";
import { bytes, tree } from "./tree.js";

const text = byId("text");
let saved, showInTree, base;
let queue = Promise.resolve();

async function ask(action, request) {
  const options = { method: "POST", headers: { "x-key": location.hash.slice(1) }, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => {
    throw new Error("`brokersmith configure` has ended.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Each step works on the text that the last has left. */
function inTurn(step) {
  queue = queue.then(step).then(() => show(byId("failure")), (error) => show(byId("failure"), problem(error))).then(showSaved);
}

const isSaved = () => !saved || (saved.stamp != null && saved.text === text.value);

function showSaved() {
  show(byId("save"), isSaved() ? "Saved" : "Save").disabled = isSaved();
}

function showState(state) {
  showInTree(state);
  byId("optimize").value = state.optimize ?? byId("optimize").value;
  const count = Object.values(state.features).filter((it) => it.standing === "chosen" || it.standing === "forced").length;
  show(byId("summary"), state.valid
    ? html("span", { class: "good" }, `A valid product of ${count} features`)
    : html("span", { class: "error" }, "Not a valid product yet"),
  html("span", { class: "quiet" }, ` · costs are on top of the smallest broker's ${bytes(base)}`));
  const findings = state.diagnostics.filter((it) => it.level !== "note");
  show(byId("diagnostics"), findings.length
    ? findings.map(({ level, line, message }) => html("p", {}, html("b", { class: level }, `${level}, line ${line}: `), prose(message)))
    : html("p", { class: "quiet" }, "The checker has nothing to say."));
}

const change = (request = {}) => inTurn(async () => {
  const before = text.value;
  const state = await ask("edit", { ...request, text: before });
  // What was typed meanwhile stands, and brings its own state.
  if (text.value !== before) return;
  if (state.text !== before) text.value = state.text;
  showState(state);
});

text.addEventListener("input", debounced(change));
text.addEventListener("input", showSaved);
byId("optimize").addEventListener("change", (event) => change({ optimize: event.target.value }));
byId("save").addEventListener("click", () => inTurn(async () => {
  const draft = text.value;
  saved = { text: draft, ...(await ask("save", { text: draft, stamp: saved.stamp })) };
}));
addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());

inTurn(async () => {
  saved = await ask("open", {});
  document.title = `${saved.file} · Brokersmith`;
  show(byId("file"), saved.file);
  [text.value, base] = [saved.text, saved.model.base];
  showInTree = tree(byId("tree"), saved.model, change);
  change();
});
