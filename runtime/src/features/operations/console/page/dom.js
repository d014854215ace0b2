// Pages are built from elements and text nodes alone, so no text can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return show(element, children);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces what an element holds. Lists are flattened, and `false` and `null` left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export const byId = (id) => document.getElementById(id);

/** A sentence in which code stands between backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

export const problem = (error) => html("p", { class: "error", role: "alert" }, prose(error.message));

/** Has `action` run once the calls have paused. */
export function debounced(action, pause = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, pause);
  };
}
