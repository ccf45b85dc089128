// The map of one POI: its cameras against the estimate.
"use strict";

// Web Mercator ends short of the poles, so a polar POI is drawn in metres around its estimate.
const flat = Math.abs(DATA.lat) > 84;

function at(lat, lon) {
  if (!flat) return L.latLng(lat, nearLongitude(lon, DATA.lon));
  const [from, to, turn] = [DATA.lat, lat, lon - DATA.lon].map((degrees) => (degrees * Math.PI) / 180);
  const bearing = Math.atan2(Math.sin(turn) * Math.cos(to),
    Math.cos(from) * Math.sin(to) - Math.sin(from) * Math.cos(to) * Math.cos(turn));
  const metres = L.CRS.Earth.distance(L.latLng(DATA.lat, DATA.lon), L.latLng(lat, lon));
  return L.latLng(metres * Math.cos(bearing), metres * Math.sin(bearing));
}

function around(centre) {
  if (!flat) return centre.toBounds(2 * DATA.reach);
  return L.latLngBounds([-DATA.reach, DATA.reach].map((step) => [centre.lat + step, centre.lng + step]));
}

const [closeColour, farColour] = ["--close", "--far"].map((name) =>
  styleColour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16)));

function cameraColour(closeness) {
  if (closeness === null) return "#7d8790";
  return `rgb(${farColour.map((far, i) => Math.round(far + closeness * (closeColour[i] - far)))})`;
}

// The page scrolls past this map, so the wheel zooms only once the map has been clicked.
const map = baseMap({ flat, scrollWheelZoom: false });
map.once("click", () => map.scrollWheelZoom.enable());
const estimate = at(DATA.lat, DATA.lon), color = styleColour("--tone", DATA.status);
const runnerUp = DATA.runnerUp && at(DATA.runnerUp.lat, DATA.runnerUp.lon);
const cameras = DATA.cameras.map(([lat, lon, n, closeness]) =>
  L.circleMarker(at(lat, lon), {
    radius: Math.min(9, (DATA.cameras.length > 150 ? 2.8 : 4) + Math.log2(n)), color: "#fff", weight: 0.8,
    fillColor: cameraColour(closeness), fillOpacity: 0.8,
  }).bindTooltip(n === 1 ? "1 photo" : `${n} photos`));
const views = {
  estimate: around(estimate),
  "runner-up": runnerUp && around(runnerUp),
  all: cameras.reduce((bounds, camera) => bounds.extend(camera.getLatLng()), around(estimate).extend(runnerUp)),
};
const look = (view) => map.fitBounds(views[view], { padding: [16, 16], animate: false });
look("estimate");

for (const camera of cameras) camera.addTo(map);
if (DATA.radius) L.circle(estimate, { radius: DATA.radius, color: "#59656f", weight: 1.2, dashArray: "4 5", fill: false, interactive: false }).addTo(map);
if (DATA.error) L.circle(estimate, { radius: DATA.error, color, weight: 2, fillOpacity: 0.16, interactive: false }).addTo(map);
if (runnerUp) {
  L.polyline([estimate, runnerUp], { color, weight: 1.2, dashArray: "2 5", interactive: false }).addTo(map);
  L.circleMarker(runnerUp, { radius: 6, color, weight: 2.5, fillColor: "#fff", fillOpacity: 1, interactive: false }).addTo(map);
  label(runnerUp, element("span", {}, "Runner-up")).addTo(map);
}
L.circleMarker(estimate, { radius: 6.5, color: "#fff", weight: 2.5, fillColor: color, fillOpacity: 1, interactive: false }).addTo(map);

const buttons = document.querySelectorAll("[data-view]");
for (const button of buttons) {
  button.addEventListener("click", () => {
    look(button.dataset.view);
    for (const other of buttons) other.setAttribute("aria-pressed", other === button);
  });
}

const halo = L.circleMarker(estimate, { radius: 11, color: "#17212b", weight: 2, fill: false, interactive: false });
for (const photo of document.querySelectorAll(".photos [data-lat]")) {
  photo.addEventListener("pointerenter", () => halo.setLatLng(at(+photo.dataset.lat, +photo.dataset.lon)).addTo(map));
  photo.addEventListener("pointerleave", () => halo.remove());
}
