/** @import { Endpoint, Status } from "./types.js" */
import { get } from "./api.js";
import { chartView } from "./chart.js";
import { loadDetail, placeDrawer, showDetail, showDetailError } from "./detail.js";
import { find, h, render } from "./dom.js";
import { endpointsView } from "./endpoints.js";
import { feed, refresh, toggleLive } from "./feed.js";
import { offerEndpoints, showFilters } from "./filters.js";
import { moment, sentence } from "./format.js";
import { bulkButtons, loadLog } from "./log.js";
import { empty, notice } from "./parts.js";
import { loadRefusals } from "./refusals.js";
import { freshLink, link, route } from "./route.js";

/** @param {string} id */
const region = (id) => find(`#${id}`, HTMLElement);

/** @type {Endpoint[]} */
let endpoints = [];
let lastHeard = "";
let listed = link({});

/**
 * @param {"offline" | "frozen"} condition
 * @param {boolean} holds
 */
function showConnection(condition, holds) {
  const { classList } = document.body;
  classList.toggle(condition, holds);
  render(region("live"), classList.contains("frozen") ? "Frozen" : classList.contains("offline") ? "Offline" : "Live");
}

/** @param {Status} status */
function showStatus(status) {
  endpoints = status.endpoints;
  lastHeard = new Date().toISOString();
  showConnection("offline", false);
  render(region("outage"));
  render(region("endpoints"), endpointsView(endpoints));
  showScope();
}

/** @param {unknown} error */
function showOutage(error) {
  showConnection("offline", true);
  const staleness = lastHeard && ` The figures below are from ${moment(lastHeard)}.`;
  render(region("outage"), notice("bad", h("strong", {}, "Cannot reach the admin API. "), sentence(error), staleness));
  if (!lastHeard) render(region("endpoints"), empty("Waiting for Caddy", "This page fills in as soon as it answers."));
}

/** Draws what depends on both the route and the endpoints. */
function showScope() {
  const current = route();
  const chosen = endpoints.filter(({ name }) => !current.endpoint || name === current.endpoint);
  region("chart").hidden = region("activity").hidden = endpoints.length === 0;
  render(region("chart"), chartView(chosen));
  render(region("bulk"), bulkButtons(current, chosen));
  offerEndpoints(endpoints, current.endpoint);
}

/** @param {unknown} error */
function showListError(error) {
  const { endpoint } = route();
  const others = endpoints.filter(({ name, healthy }) => healthy && name !== endpoint);
  const storeIsDown = endpoints.some(({ healthy }) => !healthy);
  const ways = storeIsDown
    ? others.map(({ name }) => h("a", { class: "button", href: freshLink({ endpoint: name }) }, `Show ${name}`))
    : [h("a", { class: "button", href: freshLink({}) }, "Clear filters")];
  render(region("list"), empty("Cannot read this list", sentence(error), h("div", { class: "buttons" }, ways)));
}

/**
 * @param {string} label
 * @param {string} view
 */
const tab = (label, view) =>
  h("a", { href: link({ view, cursor: "" }), "aria-current": route().view === view && "page" }, label);

function showRoute() {
  render(region("tabs"), tab("Deliveries", ""), tab("Refusals", "refusals"));
  showScope();
  showFilters(route());
  placeDrawer(route());
  // The link that chose another list may be a screen away from its first row.
  if (listed !== link({})) region("filters").scrollIntoView({ block: "nearest" });
  listed = link({});
  refresh();
}

feed(() => get("status"), showStatus, showOutage);
feed(
  async () => (route().view === "refusals" ? loadRefusals(route()) : loadLog(route())),
  (view) => render(region("list"), view),
  showListError,
);
feed(() => loadDetail(route()), showDetail, showDetailError);

region("live").addEventListener("click", () => showConnection("frozen", !toggleLive()));
addEventListener("hashchange", showRoute);
showRoute();
