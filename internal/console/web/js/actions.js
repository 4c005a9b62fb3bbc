/** @import { Delivery, Endpoint, Selection } from "./types.js" */
import { post } from "./api.js";
import { refresh } from "./feed.js";
import { ask, toast, withProgress } from "./feedback.js";
import { count, number, sentence } from "./format.js";
import { amend } from "./route.js";

const DROP_WARNING = "Dropping erases the body and the log entry. What the app has not accepted will never reach it.";

const BULK = /** @type {const} */ ({
  replay: {
    verb: "Replay",
    doing: "Replaying",
    done: "Queued for replay:",
    kind: "primary",
    consequence: "Each goes to the app as soon as the inbox can send it.",
  },
  drop: { verb: "Drop", doing: "Dropping", done: "Dropped", kind: "danger", consequence: DROP_WARNING },
});

/**
 * Runs an action, and shows its last word or its failure.
 * @param {() => Promise<string | undefined>} action
 */
async function perform(action) {
  try {
    const message = await action();
    if (message) toast(message);
  } catch (error) {
    toast(sentence(error), "bad");
  }
  refresh();
}

/**
 * @param {"replay" | "drop"} action
 * @param {Delivery} delivery
 */
async function applyToOne(action, { endpoint, key }) {
  const { changed, skipped } = await post(action, { endpoint, keys: [key] });
  if (!changed) throw new Error(`nothing changed: ${skipped?.[key] ?? "the event may be with the app right now"}`);
}

/** @param {Delivery} delivery */
export const replay = (delivery) =>
  perform(async () => {
    await applyToOne("replay", delivery);
    return `Queued for replay: ${delivery.id}`;
  });

/** @param {Delivery} delivery */
export const drop = (delivery) =>
  perform(async () => {
    if (!(await ask(`Drop ${delivery.id}?`, DROP_WARNING, "Drop", "danger"))) return;
    await applyToOne("drop", delivery);
    amend({ at: "", key: "" });
    return `Dropped ${delivery.id}`;
  });

/** @param {Endpoint} endpoint */
export const togglePause = ({ name, paused }) =>
  perform(async () => {
    await post(paused ? "resume" : "pause", { endpoint: name });
    return paused ? `Resumed ${name}` : `Paused ${name}`;
  });

/**
 * Yields the result of each step of bulk work, following the API's cursor.
 * A dry run leaves in each selection where it started, so that the real one takes no later event.
 * @param {"replay" | "drop"} action
 * @param {Selection[]} selections
 * @param {boolean} dryRun
 */
async function* steps(action, selections, dryRun) {
  for (const selection of selections) {
    if (!dryRun && !selection.cursor) continue;
    let cursor = selection.cursor ?? "";
    do {
      const result = await post(action, { ...selection, all: true, dry_run: dryRun, cursor });
      selection.cursor ??= result.from;
      yield result;
      cursor = result.next;
    } while (cursor);
  }
}

/**
 * @param {"replay" | "drop"} action
 * @param {Selection[]} selections differ only in their endpoint.
 */
function describe(action, selections) {
  const [{ state, type, workspace }] = selections;
  const limits = [
    `at ${selections.map(({ endpoint }) => endpoint).join(" and ")}`,
    type && `of type ${type}`,
    workspace && `of workspace ${workspace}`,
    action === "drop" && !state && "in any state",
  ];
  return `This takes every one ${limits.filter(Boolean).join(", ")}.`;
}

/**
 * Counts what the selections match, asks, and then acts on all of it.
 * @param {"replay" | "drop"} action
 * @param {Selection[]} selections
 * @param {string} noun
 */
export const applyToAll = (action, selections, noun) =>
  perform(async () => {
    const counted = selections.map((selection) => ({ ...selection }));
    const { verb, doing, done, kind, consequence } = BULK[action];
    const total = await withProgress("Counting", async (progress) => {
      let found = 0;
      for await (const { matched } of steps(action, counted, true)) {
        if (progress.stopped) return;
        found += matched;
        progress.report(`${count(found, noun)} so far`);
      }
      return found;
    });
    if (total === undefined) return;
    if (total === 0) return `There is nothing to ${action}.`;
    if (!(await ask(`${verb} ${count(total, noun)}?`, `${describe(action, selections)} ${consequence}`, verb, kind)))
      return;

    return withProgress(doing, async (progress) => {
      let changed = 0;
      const tally = () => `${number(changed)} of ${count(total, noun)}`;
      try {
        for await (const result of steps(action, counted, false)) {
          changed += result.changed;
          if (progress.stopped) return `Stopped after ${tally()}`;
          progress.report(tally(), changed / total);
        }
      } catch (error) {
        throw new Error(`stopped after ${tally()}. ${sentence(error)}`);
      }
      return `${done} ${count(changed, noun)}`;
    });
  });
