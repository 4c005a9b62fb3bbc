/** @import { Reads, Selection, Writes } from "./types.js" */

const TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status is 0 when nothing answered.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const isNotFound = (error) => error instanceof ApiError && error.status === 404;

/**
 * @param {string} path
 * @param {RequestInit} [init]
 */
async function call(path, init) {
  const response = await fetch(`/connect/${path}`, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    (error) => {
      const late = error.name === "TimeoutError";
      throw new ApiError(late ? "no answer came in time" : "the caddy connect console command is not answering", 0);
    },
  );
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  throw new ApiError(
    reply?.error ?? `the admin address answered ${response.status}, and is not a Caddy with connect_verify`,
    response.status,
  );
}

/**
 * Encodes the parameters that have a value.
 * @param {Record<string, string>} parameters
 */
export const queryString = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();

/**
 * @template {keyof Reads} Name
 * @param {Name} name
 * @param {Record<string, string>} [parameters]
 * @returns {Promise<Reads[Name]>}
 */
export const get = (name, parameters = {}) => call(`${name}?${queryString(parameters)}`);

/**
 * @template {keyof Writes} Name
 * @param {Name} name
 * @param {Selection} selection
 * @returns {Promise<Writes[Name]>}
 */
export const post = (name, selection) =>
  call(name, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(selection) });
