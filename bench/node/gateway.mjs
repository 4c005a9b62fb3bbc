// A baseline: the gate's job as a Node team would write it, on every core.
import cluster from "node:cluster";
import { createHmac, timingSafeEqual } from "node:crypto";
import http from "node:http";
import { availableParallelism } from "node:os";
import { Redis } from "ioredis";

const [port = "", appAddress = "", redisPort = ""] = process.argv.slice(2);
const [appHost, appPort] = appAddress.split(":");
const secret = process.env.CONNECT_WEBHOOK_SECRET ?? "";
const agent = new http.Agent({ keepAlive: true });

/**
 * @param {http.IncomingMessage} request
 * @param {Buffer} body
 * @returns {string | undefined} why the request is refused
 */
function refusal(request, body) {
  const [, time, digest] = /^t=(\d+),v1=([0-9a-f]{64})$/.exec(String(request.headers["connect-signature"])) ?? [];
  if (!time || !digest) return "malformed_signature";
  const expected = createHmac("sha256", secret).update(`${time}.`).update(body).digest();
  if (!timingSafeEqual(expected, Buffer.from(digest, "hex"))) return "invalid_signature";
  return Math.abs(Date.now() / 1000 - Number(time)) > 300 ? "stale_timestamp" : undefined;
}

/**
 * @param {http.IncomingMessage} request
 * @param {Buffer} body
 * @param {{id: string, type: string}} event
 * @returns {Promise<number>} the app's status
 */
function forward(request, body, event) {
  const headers = { ...request.headers, "connect-verified": "true", "connect-verified-id": event.id, "connect-verified-type": event.type };
  return new Promise((resolve) => {
    http
      .request({ host: appHost, port: appPort, path: request.url, method: "POST", headers, agent }, (answer) => {
        answer.resume().on("end", () => resolve(answer.statusCode ?? 502));
      })
      .on("error", () => resolve(502))
      .end(body);
  });
}

/**
 * @param {Redis} redis
 * @param {http.IncomingMessage} request
 * @param {Buffer} body
 * @returns {Promise<[number, string]>} the status and the outcome
 */
async function handle(redis, request, body) {
  const refused = refusal(request, body);
  if (refused) return [401, refused];
  const event = JSON.parse(body.toString());
  const earlier = await redis.set(`id:${event.id}`, "claimed", "PX", 35_000, "NX", "GET");
  if (earlier) return earlier === "done" ? [200, "duplicate"] : [503, "in_progress"];
  const status = await forward(request, body, event);
  if (status >= 300) {
    await redis.del(`id:${event.id}`);
    return [502, "upstream_failed"];
  }
  await redis.set(`id:${event.id}`, "done", "EX", 7 * 86_400);
  return [status, "delivered"];
}

if (cluster.isPrimary) {
  for (let i = 0; i < availableParallelism(); i++) cluster.fork();
} else {
  const redis = new Redis(Number(redisPort), "127.0.0.1", { enableAutoPipelining: true });
  http
    .createServer((request, response) => {
      /** @type {Buffer[]} */
      const chunks = [];
      request.on("data", (chunk) => chunks.push(chunk));
      request.on("end", async () => {
        const [status, outcome] = await handle(redis, request, Buffer.concat(chunks));
        response.writeHead(status, { "Connect-Verify-Outcome": outcome, "Content-Length": 0 }).end();
      });
    })
    .listen(Number(port), "127.0.0.1");
}
