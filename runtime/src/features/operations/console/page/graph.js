// Draws the graph of scopes, each below all its parents.

import { svg } from "./dom.js";
import { NAMES } from "./keys.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [170, 76, 190, 140];
const clipped = (text, most = 26) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** The middle of each scope's top edge, by its name, and the size of the whole. */
function layOut(scopes) {
  const [places, rows] = [new Map(), []];
  const isPlaced = (name) => rows.some((row) => row.has(name));
  for (let left = scopes; left.length; left = left.filter((scope) => !isPlaced(scope.name))) {
    const ready = left.filter((scope) => (scope.parents ?? []).every(isPlaced));
    // Pages of the list that were read around a change may not fit together.
    rows.push(new Map((ready.length ? ready : left).map((scope) => [scope.name, scope])));
  }
  const width = Math.max(1, ...rows.map((row) => row.size)) * ACROSS;
  // Sorting a row by this keeps edges from crossing.
  const middleOfParents = ({ parents = [] }) => parents.reduce((sum, name) => sum + (places.get(name)?.x ?? 0) / parents.length, 0);
  rows.forEach((row, depth) => {
    [...row.values()].sort((a, b) => middleOfParents(a) - middleOfParents(b)).forEach((scope, index) => {
      places.set(scope.name, { x: width / 2 + (index - (row.size - 1) / 2) * ACROSS, y: 10 + depth * DOWN });
    });
  });
  return { places, width, height: Math.max(0, rows.length - 1) * DOWN + HEIGHT + 20 };
}

export function graph(scopes, held, current, choose) {
  const { places, width, height } = layOut(scopes);
  const edge = (from, to) => {
    const middle = (from.y + to.y + HEIGHT) / 2;
    return svg("path", { d: `M${from.x},${from.y} C${from.x},${middle} ${to.x},${middle} ${to.x},${to.y + HEIGHT}` });
  };
  const edges = ({ name, parents = [] }) =>
    parents.filter((it) => places.has(it)).map((parent) => edge(places.get(name), places.get(parent)));
  const node = (scope) => {
    const { x, y } = places.get(scope.name);
    const waiting = Object.hasOwn(held, scope.name) && `${held[scope.name]} waiting`;
    const boundary = waiting || (scope.export && `↑ ${scope.export}`) || (scope.import && `↓ ${scope.import}`);
    const lines = [clipped(scope.name, 18), clipped(NAMES.write(scope.members ?? [])), clipped(boundary || "")];
    return svg("g", {
      transform: `translate(${x},${y})`, tabindex: 0, role: "button", "data-scope": scope.name, "data-key": scope.name,
      "aria-current": scope.name === current && "true",
      onclick: () => choose(scope),
      onkeydown: (event) => {
        if (event.key === "Enter" || event.key === " ") choose(scope);
      },
    },
    svg("rect", { x: -WIDTH / 2, width: WIDTH, height: HEIGHT, rx: 8 }),
    lines.map((line, index) => svg("text", { y: 24 + index * 19 }, line)));
  };
  return svg("svg", { width, height }, scopes.map(edges), scopes.map(node));
}
