// A subscription that can be changed and stopped, and a line that says how it stands.

import { follow } from "./broker.js";
import { html, problem, update } from "./dom.js";

/** `draw` is called a few times a second while there is news, however fast events come. */
export function stream(id, signal, { onevent, draw }) {
  const status = html("span", { id, class: "quiet" }, "not subscribed");
  let running, count, lost, trouble, timer;

  function drawAll() {
    timer = undefined;
    const state = running && trouble ? html("span", { class: "warning" }, " · interrupted, and trying again") : !running && " · stopped";
    update(status, !running && trouble ? problem(trouble) : [`${count} so far`, lost > 0 && `, ${lost} lost`, state]);
    draw();
  }
  const drawSoon = () => (timer ??= setTimeout(drawAll, 100));
  const noting = (note) => (news) => {
    note(news);
    drawSoon();
  };

  async function start(parameters) {
    running?.abort();
    const own = (running = new AbortController());
    [count, lost, trouble] = [0, 0, undefined];
    update(status, "subscribing");
    await follow(parameters, AbortSignal.any([signal, own.signal]), {
      onevent: noting((event) => {
        count++;
        onevent(event);
      }),
      onlost: noting((more) => (lost += more)),
      onstate: noting((cause) => (trouble = cause)),
    }).catch((refusal) => stop(refusal));
  }

  function stop(refusal) {
    running?.abort();
    [running, trouble] = [undefined, refusal];
    drawAll();
  }

  return { status, start, stop, isRunning: () => running != null };
}
