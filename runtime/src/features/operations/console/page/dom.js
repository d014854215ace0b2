// Pages are built from elements and text nodes alone, so no text can become markup.

/** The handlers that each element was made with, for `update` to carry over. */
const handlers = new WeakMap();

function fill(element, attributes, children) {
  const own = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) own[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  handlers.set(element, own);
  return show(Object.assign(element, own), children);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const nodesOf = (children) => children.flat(Infinity)
  .filter((child) => child !== false && child != null)
  .map((child) => (child instanceof Node ? child : new Text(child)));

/** Replaces what an element holds. Lists are flattened, and `false` and `null` left out. */
export function show(element, ...children) {
  element.replaceChildren(...nodesOf(children));
  return element;
}

/**
 * Like `show`, but keeps the nodes that are there already, and so the focus and a selection.
 * Nodes are matched by their `data-key`, or else by their position.
 */
export function update(element, ...children) {
  const keyOf = (node, position) => JSON.stringify([node.nodeName, node.dataset?.key ?? position]);
  const unused = new Map([...element.childNodes].map((node, position) => [keyOf(node, position), node]));
  const wanted = nodesOf(children).map((node, position) => {
    const old = unused.get(keyOf(node, position));
    unused.delete(keyOf(node, position));
    return old ? patch(old, node) : node;
  });
  const kept = new Set(wanted);
  [...element.childNodes].filter((node) => !kept.has(node)).forEach((node) => node.remove());
  wanted.forEach((node, position) => {
    if (element.childNodes[position] !== node) element.insertBefore(node, element.childNodes[position] ?? null);
  });
  return element;
}

/** Makes the node `old` look and act like `fresh`. */
function patch(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  // Whether a `details` is open is up to the reader.
  old.getAttributeNames().filter((name) => name !== "open" && !fresh.hasAttribute(name)).forEach((name) => old.removeAttribute(name));
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  Object.keys(handlers.get(old)).forEach((name) => (old[name] = null));
  handlers.set(old, handlers.get(fresh));
  return update(Object.assign(old, handlers.get(fresh)), [...fresh.childNodes]);
}

export const byId = (id) => document.getElementById(id);

/** A sentence in which code stands between backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

export const problem = (error) => html("p", { class: "error", role: "alert" }, prose(error.message));

export const quiet = (...content) => html("p", { class: "quiet" }, content);

export const button = (title, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, title);

export const requiredMark = () => html("span", { class: "required", title: "required" }, " *");

/** A control below its name, which is marked if it must be filled in. */
export const labelled = (name, control) => html("label", { class: "field" }, html("span", {}, name, control.required && requiredMark()), control);

/** Has `action` run once the calls have paused. */
export function debounced(action, pause = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, pause);
  };
}
