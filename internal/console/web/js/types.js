// The admin API's replies. internal/admin/types.go says what the fields mean.

/**
 * @typedef {object} Endpoint
 * @property {string} name
 * @property {string} [sender]
 * @property {"inline" | "inbox" | "removed"} mode
 * @property {"embedded" | "redis"} store
 * @property {boolean} healthy
 * @property {string[]} problems
 * @property {boolean} paused
 * @property {number} waiting
 * @property {number} oldest_seconds
 * @property {number} dead
 * @property {number} failures_in_a_row
 * @property {number} failure_limit
 * @property {number} unverified_in_a_row
 * @property {Minute[]} history
 */

/** @typedef {{time: string, outcomes: Record<string, number>}} Minute */

/**
 * @typedef {object} Delivery
 * @property {string} endpoint
 * @property {string} id
 * @property {string} key
 * @property {string} type
 * @property {string} [workspace]
 * @property {"delivered" | "failed" | "waiting" | "dead"} state
 * @property {string} time
 * @property {string} outcome
 * @property {number} duplicates
 * @property {number} attempts
 * @property {Attempt[]} trace
 * @property {string} [next_attempt]
 * @property {string} [url]
 * @property {string} [body]
 * @property {string} [body_base64]
 */

/**
 * @typedef {object} Attempt
 * @property {number} number
 * @property {string} time
 * @property {string} outcome
 * @property {number} status
 * @property {number} duration_ms
 * @property {string} [error]
 */

/**
 * @typedef {object} Refusal
 * @property {string} endpoint
 * @property {string} time
 * @property {string} address
 * @property {string} code
 * @property {string} cause
 * @property {string} [id]
 * @property {string} [type]
 */

/**
 * @typedef {object} Selection
 * @property {string} endpoint
 * @property {string[]} [keys]
 * @property {boolean} [all]
 * @property {string} [state]
 * @property {string} [type]
 * @property {string} [workspace]
 * @property {boolean} [dry_run]
 * @property {string} [cursor]
 */

/** @typedef {{endpoints: Endpoint[]}} Status */
/** @typedef {{deliveries: Delivery[], next: string}} Page */
/** @typedef {{matched: number, changed: number, next: string, from?: string, skipped?: Record<string, string>}} Result */
/** @typedef {{status: Status, deliveries: Page, delivery: Delivery, refusals: {refusals: Refusal[]}}} Reads */
/** @typedef {{replay: Result, drop: Result, pause: Status, resume: Status}} Writes */

export {};
