// Sends itself a message at each QoS, and prints the QoS and size of each as it comes back.
//
//   node echo.js PROTOCOL_VERSION URL [CA CERT KEY]

const assert = require("node:assert");
const { randomBytes } = require("node:crypto");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const mqtt = require("mqtt");

async function main(version, url, ...files) {
  const [ca, cert, key] = files.map((path) => readFileSync(path));
  const options = { protocolVersion: Number(version), reconnectPeriod: 0, ca, cert, key };
  const client = await mqtt.connectAsync(url, options);
  await client.subscribeAsync("echo", { qos: 2 });
  for (const [qos, size] of [5, 300, 1_000_000].entries()) {
    const sent = randomBytes(size);
    const heard = once(client, "message");
    await client.publishAsync("echo", sent, { qos });
    const [, payload, packet] = await heard;
    assert(payload.equals(sent), "the payload has changed");
    console.log(packet.qos, payload.length);
  }
  await client.endAsync();
}

main(...process.argv.slice(2));
