/** @import { Route } from "./route.js" */
/** @import { Delivery, Endpoint } from "./types.js" */
import { applyToAll, replay } from "./actions.js";
import { get, isNotFound } from "./api.js";
import { h } from "./dom.js";
import { count, latency, number, sentence } from "./format.js";
import { appAnswer, button, empty, isHeld, stateBadge, table, timestamp } from "./parts.js";
import { freshLink, link } from "./route.js";

const PAGE_SIZE = "25";
const HEADINGS = ["State", "Event", "Type", "Endpoint", "App's answer", "Attempts", "Received", "Actions"];

/** The API pages only towards the past, so the way back is remembered here. */
const newerCursors = new Map();

/** @param {Route} route */
export async function loadLog(route) {
  const { endpoint, state, type, workspace, id, cursor } = route;
  const page = await get("deliveries", { endpoint, state, type, workspace, id, cursor, limit: PAGE_SIZE });
  newerCursors.set(page.next, cursor);
  const rows = page.deliveries.map(row);
  return [rows.length > 0 ? table("log", HEADINGS, rows) : await emptyLog(route, page.next), pager(cursor, page.next)];
}

/** @param {Delivery} delivery */
function row(delivery) {
  const { endpoint, key, id, type, time, attempts, duplicates } = delivery;
  const last = delivery.trace.at(-1);
  return h(
    "tr",
    { "data-key": `${endpoint} ${key} ${time}` },
    h("td", { class: "state" }, stateBadge(delivery)),
    h("td", { class: "event" }, h("a", { href: link({ at: endpoint, key }) }, id || key)),
    h("td", { class: "type" }, type),
    h("td", { class: "source muted" }, endpoint),
    h(
      "td",
      { class: "answer" },
      last && appAnswer(last),
      h("small", {}, last ? ` ${latency(last.duration_ms)}` : "Not tried yet"),
    ),
    h(
      "td",
      { class: "attempts" },
      number(attempts),
      duplicates > 0 && h("small", {}, ` +${count(duplicates, "duplicate")}`),
    ),
    h("td", { class: "when muted" }, timestamp(time)),
    h(
      "td",
      { class: "act" },
      isHeld(delivery) && button("Replay", () => replay(delivery), { "aria-label": `Replay ${id}` }),
    ),
  );
}

/**
 * @param {string} cursor
 * @param {string} next
 */
function pager(cursor, next) {
  /**
   * @param {string} label
   * @param {string} to
   */
  const step = (label, to) => h("a", { class: "button", "data-key": label, href: link({ cursor: to }) }, label);
  const newer = newerCursors.get(cursor);
  return (
    (cursor || next) &&
    h(
      "nav",
      { class: "pager buttons", "aria-label": "Pages" },
      cursor && step("Newest", ""),
      cursor && newer && step("Newer", newer),
      next && step("Older", next),
    )
  );
}

/**
 * @param {Route} route
 * @param {string} next
 */
async function emptyLog({ endpoint, state, type, workspace, id, cursor }, next) {
  if (next) return empty("No match so far", "The search goes on in older events.");
  if (cursor) return empty("Nothing older", "This is the end of the log.");
  const clear = h("a", { class: "button", href: freshLink({}) }, "Clear filters");
  const missing = id && (await whyMissing(endpoint, id));
  if (missing) return empty("This event is not in the log", missing, clear);
  if (type || workspace || id) {
    return empty("No deliveries match", "Type, workspace and id must each match in full.", clear);
  }
  if (state === "dead") {
    return empty("No dead letters", "An event lands here when the app refuses it, or the inbox gives up.", clear);
  }
  if (state) return empty(`No ${state} events`, "None is in this state right now.", clear);
  return empty(
    "No deliveries yet",
    "Events appear here once they pass the checks. If some were sent, look under Refusals. To send a sample, see:",
    h("pre", {}, "caddy connect send --help"),
  );
}

/**
 * Asked for one id, the API also knows if it was refused or has aged out.
 * @param {string} endpoint
 * @param {string} id
 */
const whyMissing = (endpoint, id) =>
  get("delivery", { endpoint, id }).then(
    () => "",
    (error) => (isNotFound(error) ? sentence(error) : ""),
  );

/**
 * @param {Route} route
 * @param {Endpoint[]} endpoints are those that the route takes in.
 */
export function bulkButtons({ view, state, type, workspace, id }, endpoints) {
  if (view || id) return [];
  const holding = endpoints.filter(({ waiting, dead }) => ({ "": waiting + dead, waiting, dead })[state] ?? 0);
  // Erasing a customer takes finished events too; any other drop must name a state.
  const droppable = workspace ? endpoints : state ? holding : [];
  /**
   * @param {"replay" | "drop"} action
   * @param {Endpoint[]} targets
   */
  const run = (action, targets) => () =>
    applyToAll(
      action,
      targets.map(({ name }) => ({ endpoint: name, state, type, workspace })),
      state ? `${state} event` : "event",
    );
  return [
    holding.length > 0 && (state || type || workspace) && button("Replay all matching", run("replay", holding)),
    droppable.length > 0 && button("Drop all matching", run("drop", droppable), { class: "risky" }),
  ];
}
