// Search, filter and paging. The state lives in the address, so Back returns to the same list.
"use strict";

const CARDS_A_PAGE = 48;
const ORDERS = {
  photos: (a, b) => b.photos - a.photos,
  name: ((collator) => (a, b) => collator.compare(a.name, b.name))(new Intl.Collator()),
  error: (a, b) => (b.error ?? -1) - (a.error ?? -1),
};

const byId = (id) => document.getElementById(id);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const capitalized = (word) => word.charAt(0).toUpperCase() + word.slice(1);
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/[\p{M}\s'’._-]/gu, "");

function sketchOf([error, ...dots]) {
  const circle = (kind, r, cx = 0, cy = 0) => element("circle", { class: kind, r, cx, cy });
  const svg = element("svg", { class: "sketch", viewBox: "-72 -54 144 108", "aria-hidden": true },
    ...[25, 50, 75].map((radius) => circle("ring", radius)), circle("error", error));
  for (let i = 0; i < dots.length; i += 2) svg.append(circle("camera", 1.7, dots[i], dots[i + 1]));
  svg.append(circle("estimate", 3.2));
  return svg;
}

function cardOf(place) {
  const odd = place.status !== "located" && statuses.length > 1;
  return element("a", { class: "card", href: place.page, "data-status": place.status },
    element("div", { class: "face" },
      place.cover && element("img", { src: place.cover, alt: "", loading: "lazy" }),
      place.sketch && sketchOf(place.sketch),
      place.reason && element("span", { class: "reason" }, place.reason),
      odd && element("span", { class: "badge" }, capitalized(place.status)),
      place.credit && element("small", {}, place.credit)),
    element("h2", { dir: "auto" }, place.name),
    element("p", {},
      element("span", {}, counted(place.photos, "photo")),
      place.errorText && element("b", {}, `± ${place.errorText}`)));
}

function matching() {
  const words = state.q.split(/\s+/).map(folded);
  const found = DATA.places.filter((place) =>
    (!state.status || place.status === state.status) && words.every((word) => place.key.includes(word)));
  return Object.hasOwn(ORDERS, state.order) ? found.sort(ORDERS[state.order]) : found;
}

function update(change) {
  Object.assign(state, { page: 0 }, change);
  const found = matching(), pages = Math.ceil(found.length / CARDS_A_PAGE);
  state.page = Math.max(0, Math.min(pages - 1, Math.trunc(state.page) || 0));
  const first = state.page * CARDS_A_PAGE, shown = found.slice(first, first + CARDS_A_PAGE);
  byId("cards").replaceChildren(...shown.map((place) => {
    const item = element("li", {}, cardOf(place));
    item.addEventListener("pointerenter", () => atlas?.point(place));
    item.addEventListener("pointerleave", () => atlas?.point(null));
    return item;
  }));
  const range = pages > 1 ? `${first + 1}–${first + shown.length} of ` : "";
  byId("found").textContent = found.length ? range + counted(found.length, "place") : "No place matches.";
  Object.assign(byId("previous"), { hidden: pages < 2, disabled: state.page === 0 });
  Object.assign(byId("next"), { hidden: pages < 2, disabled: state.page === pages - 1 });
  for (const chip of byId("statuses").children) chip.setAttribute("aria-pressed", chip.value === state.status);
  if ("q" in change || "status" in change) atlas?.show(found);
  const address = new URLSearchParams(Object.entries(state).filter(([, value]) => value)).toString();
  history.replaceState(null, "", address ? `#${address}` : location.pathname);
}

function addChip(status, n) {
  const chip = element("button", { type: "button", value: status },
    capitalized(status || "all"), element("small", {}, n.toLocaleString("en")));
  if (status) Object.assign(chip, { title: DATA.statuses[status] }).dataset.status = status;
  chip.addEventListener("click", () => update({ status }));
  byId("statuses").append(chip);
}

const state = { q: "", status: "", order: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
const statuses = Object.keys(DATA.statuses)
  .map((status) => [status, DATA.places.filter((place) => place.status === status).length])
  .filter(([, n]) => n);
const atlas = byId("map") ? createAtlas(cardOf) : null;

for (const place of DATA.places) place.key = folded(`${place.name}|${place.terms}`);
if (statuses.length > 1) for (const chip of [["", DATA.places.length], ...statuses]) addChip(...chip);
byId("search").value = state.q;
byId("order").value = state.order;
byId("search").addEventListener("input", (event) => update({ q: event.target.value }));
byId("order").addEventListener("change", (event) => update({ order: event.target.value }));
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  byId(id).addEventListener("click", () => {
    update({ page: state.page + step });
    document.querySelector(".browse").scrollIntoView();
  });
}
update({ ...state });
