// Keeps the forms, the text and the checker's findings in step.

import { byId, debounced, problem, show } from "./dom.js";
import { offerMerge, showFindings, showSize } from "./findings.js";
import { sections } from "./sections.js";
import { tree } from "./tree.js";

const text = byId("text");
/** The file as it was last read or written. */
let saved;
/** What the server said of the latest text, and of the latest that was TOML. */
let state, tomlState;
let forms = [];
let queue = Promise.resolve();
/** For each field that is being typed in, the change that has yet to be sent. */
const typed = new Map();
/** How many steps `queue` has. */
let underWay = 0;
/** For Undo: the `text` before each change, the `field` that made it, and for a merge the earlier `saved` as `base`. */
const past = [];
/** For each feature that was taken out, the text before that and after. */
const removals = new Map();

async function ask(action, request) {
  const options = { method: "POST", headers: { "x-key": location.hash.slice(1) }, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => {
    throw new Error("`brokersmith configure` has ended.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Each step works on the text that the last has left. One that fails leaves the controls as the text has them. */
function inTurn(step) {
  underWay++;
  showButtons();
  queue = queue.then(step).then(() => show(byId("failure")), (error) => show(byId("failure"), problem(error))).then(() => {
    if (--underWay + typed.size === 0 && state) showState();
    showButtons();
  });
}

const isSaved = () => !saved || (saved.stamp != null && saved.text === text.value && typed.size + underWay === 0);

function showButtons() {
  show(byId("save"), isSaved() ? "Saved" : "Save").disabled = isSaved();
  byId("undo").disabled = past.length === 0;
}

function showState() {
  // Text that is half typed would otherwise empty every form.
  tomlState = state.is_toml ? state : tomlState ?? state;
  forms.forEach((form) => form.update(tomlState));
  byId("optimize").value = state.product?.optimize ?? byId("optimize").value;
  showSize(state);
  showFindings(state, text);
}

async function edit(change, field) {
  const before = text.value;
  const reply = await ask("edit", { change, text: before });
  // What was typed into the text meanwhile stands, and brings its own state.
  if (text.value !== before) return;
  state = reply;
  if (reply.text !== before) replaceText(reply.text, field);
}

/** Notes the text for Undo. A run of changes in one field is undone as one. */
function remember(field) {
  if (!field || past.at(-1)?.field !== field) past.push({ text: text.value, field });
}

function replaceText(wanted, field) {
  remember(field);
  text.value = wanted;
}

function sendTyped() {
  typed.forEach((change, field) => inTurn(() => edit(change(), field)));
  typed.clear();
}
const sendTypedSoon = debounced(sendTyped);

/** Runs a step after all that has been typed. */
function next(step) {
  sendTyped();
  inTurn(step);
}

/** What the forms change the text with. */
const editor = {
  change: (change) => next(() => edit(change)),
  /** `change` gives the change once typing pauses. */
  type(field, change) {
    typed.set(field, change);
    showButtons();
    sendTypedSoon();
  },
  /** A feature that comes back has its settings again, and if nothing else has changed, its comments too. */
  switchFeature: (name, on) => next(async () => {
    const [before, removal] = [text.value, removals.get(name)];
    if (on && removal?.after === before) replaceText(removal.before);
    await edit(text.value === before ? { feature: { name, on, earlier: removal?.before } } : undefined);
    if (!on) removals.set(name, { before, after: text.value });
  }),
};

async function save() {
  const draft = text.value;
  const { stamp, merge } = await ask("save", { text: draft, base: saved.text, stamp: saved.stamp });
  if (!merge) return (saved = { text: draft, stamp });
  if (!(await offerMerge(merge))) return;
  replaceText(merge.merged);
  // The text from before has not seen the other change, so saving it must ask again.
  [past.at(-1).base, saved] = [saved, merge.file];
  await edit();
}

text.oninput = () => editor.type(text, () => undefined);
text.onbeforeinput = () => remember(text);
byId("optimize").onchange = (event) => editor.change({ optimize: event.target.value });
byId("search").oninput = (event) => forms.forEach((form) => form.find(event.target.value.trim().toLowerCase()));
byId("save").onclick = () => next(save);
byId("undo").onclick = () => next(() => {
  const undone = past.pop();
  [text.value, saved] = [undone?.text ?? text.value, undone?.base ?? saved];
  return edit();
});
addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());

inTurn(async () => {
  const { name, model, file } = await ask("open", {});
  document.title = `${name} · Brokersmith`;
  show(byId("file"), name);
  [saved, text.value] = [file, file.text];
  forms = [tree(byId("tree"), model, editor), sections(byId("sections"), editor)];
  await edit();
});
