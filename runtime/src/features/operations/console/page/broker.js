// The broker's HTTP API. A password is kept only in this module, so a reload forgets it.

const TIMEOUT_MS = 10_000;

let headers = {};

export function signIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  headers = { authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

export const forgetLogin = () => (headers = {});

/** Numbers keep their digits: one that JavaScript would round is an object that `stringify` writes as it came. */
const parse = (json) => JSON.parse(json, (_key, value, { source }) =>
  (typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value));

/** What a value from the broker is as a number, or `NaN`. */
export const numberOf = (value) => (JSON.isRawJSON(value) ? Number(value.rawJSON) : typeof value === "number" ? value : NaN);

/** Whether asking again would only be refused, and logged, again. */
export const isFinal = ({ status }) => status >= 400 && status < 500 && status !== 408 && status !== 429;

async function request(path, options) {
  // `omit` keeps the browser from asking for a password itself, but would withhold a certificate too.
  const credentials = location.protocol === "https:" ? "same-origin" : "omit";
  const response = await fetch(`../${path}`, { headers, credentials, signal: AbortSignal.timeout(TIMEOUT_MS), ...options }).catch(() => {
    throw new Error("The broker does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = body.error?.message ?? body.detail ?? `The answer has the status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const isAnswering = () => request("healthz", { headers: {}, signal: AbortSignal.timeout(2500) }).then(() => true, () => false);

export async function command(name, body = {}) {
  const response = await request(`v1/commands/${name}`, { method: "POST", body: JSON.stringify(body) });
  return parse(await response.text());
}

export const publish = (topic, body, retain) =>
  request(`v1/events/${encodeURIComponent(topic)}${retain ? "?retain=true" : ""}`, { method: "POST", body });

/**
 * The last `count` events that `history.read` or `sources.history` has, newest first. Those read forwards, so
 * this looks further and further back. `isCut` says that there were too many to get to the last.
 */
export async function newest(name, wanted, count) {
  let events;
  for (const since of ["10s", "5m", "1h", "1d", undefined]) {
    let page = { more: true };
    events = [];
    for (let pages = 0; page.more && pages < 50; pages++) {
      page = await command(name, { ...wanted, max: 1000, ...(page.cursor ? { cursor: page.cursor } : { since }) });
      events = [...events, ...page.events].slice(-count);
    }
    if (page.more || events.length === count) return { events: events.reverse(), isCut: page.more };
  }
  return { events: events.reverse(), isCut: false };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Subscribes until `signal` ends it, and again whenever the stream breaks. It throws if the broker refuses.
 * `onstate` gets the cause of a break, and nothing once the subscription is active.
 */
export async function follow(parameters, signal, { onevent, onlost, onstate }) {
  const query = Object.entries(parameters).map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
  while (!signal.aborted) {
    try {
      // `EventSource` could send no password, and show no refusal.
      const { body } = await request(`v1/events?${query}`, { signal });
      onstate();
      for await (const { type, json } of serverEvents(body)) {
        if (type === "end") throw new Error(parse(json).message);
        if (type === "lost") onlost(parse(json).lost);
        if (!type) onevent({ ...parse(json), time: Date.now() });
      }
      throw new Error("The broker has ended the stream.");
    } catch (error) {
      if (signal.aborted) return;
      if (isFinal(error)) throw error;
      onstate(error);
      await pause(1000);
    }
  }
}

async function* serverEvents(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.split("\n").find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      if (field("data")) yield { type: field("event"), json: field("data") };
    }
  }
}
