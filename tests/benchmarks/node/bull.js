// The BullMQ peer: one job for each subscriber, with its outcome kept in Redis.
// `enqueue REDIS_PORT` reads jobs from standard input; `work REDIS_PORT CA BODY CLIENT REUSE` works them off.
// `produce REDIS_PORT` enqueues a job for each line of standard input, and answers with a line.
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { createSecureContext } from "node:tls";
import { Queue, Worker } from "bullmq";
import { Agent, buildConnector } from "undici";

const [command, port, ca, bodyFile, client, reuse] = process.argv.slice(2);
const connection = { host: "127.0.0.1", port: Number(port) };

if (command === "enqueue") {
  const queue = new Queue("hooks", { connection });
  await queue.addBulk(JSON.parse(readFileSync(0, "utf8")).map((data) => ({ name: "post", data })));
  await queue.close();
} else if (command === "produce") {
  const queue = new Queue("hooks", { connection });
  for await (const line of createInterface({ input: process.stdin })) console.log((await queue.add("post", JSON.parse(line))).id);
} else {
  // In its favour: the body is in memory, the job holds the secret, one TLS context is shared, and no
  // address is vetted.
  const usualBody = readFileSync(bodyFile);
  const secureContext = createSecureContext({ ca: readFileSync(ca) });
  const lookup = (_, options, done) => (options.all ? done(null, [{ address: "127.0.0.1", family: 4 }]) : done(null, "127.0.0.1", 4));
  const options = { lookup, secureContext, autoSelectFamily: false, keepAlive: reuse === "yes" };
  const agents = { "http:": [http, new http.Agent(options)], "https:": [https, new https.Agent(options)] };
  const dispatcher = new Agent({ connect: buildConnector(options), pipelining: reuse === "yes" ? 1 : 0 });

  const post = {
    node: (url, headers, body) =>
      new Promise((resolve, reject) => {
        const [module, agent] = agents[url.protocol];
        const request = module.request(url, { method: "POST", headers, agent, timeout: 15000 }, (response) =>
          response.on("end", () => resolve(response.statusCode)).resume(),
        );
        request.on("error", reject).end(body);
      }),
    undici: async (url, headers, body) => {
      const response = await dispatcher.request({ origin: url.origin, path: url.pathname, method: "POST", headers, body, headersTimeout: 15000 });
      await response.body.dump();
      return response.statusCode;
    },
  }[client];

  async function deliver({ data: { url, secret, id, body = usualBody } }) {
    const timestamp = String(Math.floor(Date.now() / 1000));
    const mac = createHmac("sha256", Buffer.from(secret.slice(6), "base64")).update(`${id}.${timestamp}.`).update(body);
    return post(new URL(url), {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${mac.digest("base64")}`,
    }, body);
  }
  new Worker("hooks", deliver, { connection, concurrency: 256 });
}
