// The topics that events have come on, as a tree with the latest values of each.

import { textOf } from "./parts.js";

const MOST_TOPICS = 200_000;
/** How many values a topic keeps: the one that is watched, and any other whose payload is small. */
const [WATCHED_VALUES, VALUES, SMALL] = [500, 10, 1000];

const nodeAt = (topic, level) => ({ topic, level, children: new Map(), values: [], topics: 0, events: 0 });

export class TopicTree {
  root = nodeAt(null, null);
  /** The topic that keeps more values. */
  watched;

  get isFull() {
    return this.root.topics === MOST_TOPICS;
  }

  find(topic) {
    return topic.split("/").reduce((node, level) => node?.children.get(level), this.root);
  }

  add(event) {
    const isNew = !this.find(event.topic)?.values.length;
    if (isNew && this.isFull) return;
    const path = [this.root];
    for (const level of event.topic.split("/")) {
      const { topic, children } = path.at(-1);
      if (!children.has(level)) children.set(level, nodeAt(topic === null ? level : `${topic}/${level}`, level));
      path.push(children.get(level));
    }
    for (const node of path) {
      node.topics += isNew;
      node.events++;
    }
    const { values } = path.at(-1);
    values.push(event);
    const most = event.topic === this.watched ? WATCHED_VALUES : textOf(event).length > SMALL ? 1 : VALUES;
    values.splice(0, values.length - most);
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
