// The broker's HTTP API. A password is kept only in this module, so a reload forgets it.

let headers = {};

export function signIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  headers = { authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

async function request(path, options) {
  // `omit` keeps the browser from asking for a password itself, but would withhold a certificate too.
  const credentials = location.protocol === "https:" ? "same-origin" : "omit";
  const response = await fetch(`../v1/${path}`, { headers, credentials, ...options }).catch(() => {
    throw new Error("The broker does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw Object.assign(new Error(body.error?.message ?? body.detail ?? response.statusText), { status: response.status });
}

export async function command(name, body = {}) {
  return (await request(`commands/${name}`, { method: "POST", body: JSON.stringify(body) })).json();
}

export const publish = (topic, body) => request(`events/${encodeURIComponent(topic)}`, { method: "POST", body });

/** Gives the events of a subscription, once it stands. `EventSource` could send no password, and show no refusal. */
export async function subscribe(parameters, signal) {
  const query = Object.entries(parameters).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return serverEvents((await request(`events?${query.join("&")}`, { signal })).body);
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
