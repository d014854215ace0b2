// Draws lines over time.

import { html, svg } from "./dom.js";

const format = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 }).format;

/** `lines` has the `[time, value]` points of each line, by its class. `least` and `most` are values that the scale must have. */
export function chart(lines, { label, least = Infinity, most = -Infinity, span = 0 }) {
  const all = Object.values(lines).flat();
  const [times, values] = [all.map(([time]) => time), all.map(([, value]) => value)];
  const [low, high, end] = [Math.min(least, ...values), Math.max(most, ...values), Math.max(...times)];
  const start = Math.min(end - span, ...times);
  const share = (value, from, to) => (to > from ? (value - from) / (to - from) : 0.5);
  const point = ([time, value]) => `${(100 * share(time, start, end)).toFixed(2)},${(98 - 94 * share(value, low, high)).toFixed(2)}`;
  return html("div", { class: "chart" },
    html("div", { class: "scale quiet mono" }, html("span", {}, format(high)), html("span", {}, format(low))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      Object.entries(lines).map(([name, points]) => svg("polyline", { class: name, points: points.map(point).join(" ") }))));
}
