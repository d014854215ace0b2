// The topics that events have come on, as a tree with the latest values of each.

import { textOf } from "./parts.js";

const MOST_TOPICS = 200_000;
/** How many values a topic keeps: the one that is watched, and any other whose payload is small. */
const [WATCHED_VALUES, VALUES, SMALL] = [500, 10, 1000];

/** `topics` and `events` count those at and below the node. */
const nodeAt = (topic, level) => ({ topic, level, children: new Map(), values: [], topics: 0, events: 0 });

function append(values, event, most) {
  values.push(event);
  values.splice(0, values.length - most);
}

export class TopicTree {
  root = nodeAt(null, null);
  /** The topic that is shown in full, and its values, which stay when it leaves the tree. */
  watched;
  watchedValues = [];
  /** To clear it again must not bring it back. */
  #lastCleared;

  /** `hasRetained` says whether the broker retains events, so that an empty one may clear a topic. */
  constructor(hasRetained, watched) {
    Object.assign(this, { hasRetained, watched });
  }

  get isFull() {
    return this.root.topics === MOST_TOPICS;
  }

  watch(topic) {
    [this.watched, this.watchedValues] = [topic, [...this.#valuesOf(topic)]];
  }

  #valuesOf(topic) {
    return topic.split("/").reduce((node, level) => node?.children.get(level), this.root)?.values ?? [];
  }

  /** The nodes from the root to `topic`, which are made if need be. */
  #pathTo(topic) {
    const path = [this.root];
    for (const level of topic.split("/")) {
      const { topic: above, children } = path.at(-1);
      if (!children.has(level)) children.set(level, nodeAt(above === null ? level : `${above}/${level}`, level));
      path.push(children.get(level));
    }
    return path;
  }

  add(event) {
    if (event.topic === this.watched) append(this.watchedValues, event, WATCHED_VALUES);
    const [last, text] = [this.#valuesOf(event.topic).at(-1), textOf(event)];
    if (!last && (this.isFull || (text === "" && event.topic === this.#lastCleared))) return;
    const path = this.#pathTo(event.topic);
    path.forEach((node) => node.events++);
    // The stream has no retain flag, so an empty event that follows a value is taken to clear it.
    if (this.hasRetained && text === "" && last && textOf(last) !== "") return this.#clear(event.topic, path);
    if (!last) path.forEach((node) => node.topics++);
    append(path.at(-1).values, event, text.length > SMALL ? 1 : VALUES);
  }

  /** Forgets the values at the end of `path`, and the nodes that then lead to none. */
  #clear(topic, path) {
    this.#lastCleared = topic;
    path.at(-1).values = [];
    path.forEach((node, depth) => {
      if (--node.topics === 0) path[depth - 1]?.children.delete(node.level);
    });
  }

  /** The nodes with values whose topic has `text`, in any case. */
  *search(text) {
    const part = text.toLowerCase();
    for (const pending = [this.root]; pending.length; ) {
      const node = pending.pop();
      if (node.values.length && node.topic.toLowerCase().includes(part)) yield node;
      node.children.forEach((child) => pending.push(child));
    }
  }
}
