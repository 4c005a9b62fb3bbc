// A receiver with no webhook code: what arrives here is authentic, and new.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** @typedef {{ type: string, createdAt: string, data: Record<string, unknown> }} ConnectEvent */

/**
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<void>}
 */
async function receive(request) {
  const event = /** @type {ConnectEvent} */ (await json(request));
  console.log("received", request.headers["connect-verified-id"], event.type, JSON.stringify(event.data));
}

const server = createServer(async (request, response) => {
  try {
    await receive(request);
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  // Answer once the work is done: after a 2xx, the event does not come again.
  response.end();
});

// On loopback, the sidecar is the only way in from the network.
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1");
