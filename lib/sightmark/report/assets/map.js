// What both maps share. Users' text reaches the page through element() only, as text nodes.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const MERCATOR_LIMIT = 85.05;
const LAND_MAX_ZOOM = 6; // closer in, the coarse coastline would put seaside places in the sea

function element(tag, attributes = {}, ...children) {
  const node = ["svg", "circle"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

function styleColour(property, status = "") {
  const probe = document.body.appendChild(element("i", { "data-status": status }));
  const colour = getComputedStyle(probe).getPropertyValue(property).trim();
  probe.remove();
  return colour;
}

// The copy of a longitude that is nearest to `centre`, so that the antimeridian splits nothing.
function nearLongitude(lon, centre) {
  return lon - 360 * Math.round((lon - centre) / 360);
}

function label(position, content) {
  const icon = L.divIcon({ className: "label", html: content, iconSize: [0, 0] });
  return L.marker(position, { icon, keyboard: false, interactive: false });
}

// A flat map is in metres around one point: it has no graticule and takes no tiles.
function baseMap({ flat = false, dots = [], ...options } = {}) {
  const map = L.map("map", {
    preferCanvas: true, zoomAnimation: false, zoomSnap: 0.25,
    ...(flat ? { crs: L.CRS.Simple, minZoom: -17, maxZoom: 5 } : { minZoom: 0, maxZoom: 20 }),
    ...options,
  });
  map.attributionControl.setPrefix(false);
  L.control.scale({ imperial: false }).addTo(map);
  if (!flat) addBackdrop(map, dots, addTileSwitch(map));
  return map;
}

function addTileSwitch(map) {
  if (!DATA.tiles.url) return () => false;
  const attribution = element("span", {}, DATA.tiles.attribution).outerHTML;
  const tiles = L.tileLayer(DATA.tiles.url, { attribution, maxZoom: 20, maxNativeZoom: 19 });
  const button = element("button", {
    type: "button", class: "leaflet-bar tile-switch",
    title: "Loads tiles from a server, which then learns where you look",
  });
  let loaded = false;
  const show = (on) => {
    loaded = false;
    if (on) tiles.addTo(map); else tiles.remove();
    button.setAttribute("aria-pressed", on);
    button.textContent = "Street map";
    map.fire("backdrop");
  };
  tiles.on("tileload", () => {
    button.textContent = "Street map";
    if (!loaded) { loaded = true; map.fire("backdrop"); }
  });
  tiles.on("tileerror", () => { if (!loaded) button.textContent = "Street map unavailable"; });
  L.DomEvent.disableClickPropagation(button);
  button.addEventListener("click", () => show(!map.hasLayer(tiles)));
  Object.assign(L.control({ position: "topright" }), { onAdd: () => button }).addTo(map);
  show(DATA.tiles.on);
  return () => loaded;
}

// Land, graticule and camera dots: enough to read the map without tiles.
function addBackdrop(map, dots, tilesShown) {
  const pane = map.createPane("backdrop");
  pane.style.zIndex = 250;
  const canvas = pane.appendChild(element("canvas", { class: "backdrop" }));
  const specks = dots.map((dot) => map.project(dot, 0));
  const speckColour = styleColour("--close");
  map.whenReady(() => map.on("move resize backdrop", draw).fire("backdrop"));

  function draw() {
    const size = map.getSize(), ratio = window.devicePixelRatio;
    Object.assign(canvas, { width: size.x * ratio, height: size.y * ratio });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    const context = canvas.getContext("2d");
    context.scale(ratio, ratio);
    if (!tilesShown()) {
      if (map.getZoom() <= LAND_MAX_ZOOM) drawLand(map, context);
      drawGraticule(map, context);
    }
    const scale = 2 ** map.getZoom(), corner = map.getPixelBounds().min;
    const radius = specks.length > 1500 ? 1.4 : 2.2;
    Object.assign(context, { fillStyle: speckColour, globalAlpha: 0.5 });
    for (const speck of specks) {
      const x = speck.x * scale - corner.x, y = speck.y * scale - corner.y;
      if (x < 0 || y < 0 || x > size.x || y > size.y) continue;
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

function drawLand(map, context) {
  const size = map.getSize(), bounds = map.getBounds();
  context.fillStyle = "#d8e5ea";
  context.fillRect(0, 0, size.x, size.y);
  context.beginPath();
  const worldOf = (lon) => Math.round(lon / 360);
  for (let world = worldOf(bounds.getWest()) - 1; world <= worldOf(bounds.getEast()) + 1; world++) {
    for (const ring of LAND) {
      for (let i = 0; i < ring.length; i += 2) {
        const { x, y } = map.latLngToContainerPoint([ring[i + 1], ring[i] + 360 * world]);
        if (i) context.lineTo(x, y); else context.moveTo(x, y);
      }
    }
  }
  context.fillStyle = "#f1f2ec";
  context.fill();
}

function drawGraticule(map, context) {
  const size = map.getSize(), bounds = map.getBounds();
  const lines = (from, to, pixels) => {
    const least = ((to - from) * 130) / pixels, power = 10 ** Math.floor(Math.log10(least));
    const step = least > 20 ? 30 * Math.ceil(least / 30) : power * [1, 2, 5, 10].find((k) => k * power >= least);
    const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), found = [];
    for (let k = Math.ceil(from / step); k * step <= to; k++) found.push([k * step, digits]);
    return found;
  };
  const degrees = (value, digits, [positive, negative]) =>
    `${Math.abs(value).toFixed(digits)}° ${value < 0 ? negative : positive}`;
  context.font = `10px ${getComputedStyle(document.body).fontFamily}`;
  const rule = (box, text, x, y) => {
    context.fillStyle = "#17212b12";
    context.fillRect(...box);
    context.fillStyle = "#6d7882";
    context.fillText(text, x, y);
  };
  for (const [lon, digits] of lines(bounds.getWest(), bounds.getEast(), size.x)) {
    const { x } = map.latLngToContainerPoint([0, lon]);
    rule([x, 0, 1, size.y], degrees(nearLongitude(lon, 0), digits, "EW"), x + 4, size.y - 6);
  }
  for (const [lat, digits] of lines(bounds.getSouth(), bounds.getNorth(), size.y)) {
    const { y } = map.latLngToContainerPoint([lat, 0]), clear = y > 95 && y < size.y - 50;
    if (Math.abs(lat) < MERCATOR_LIMIT) rule([0, y, size.x, 1], clear ? degrees(lat, digits, "NS") : "", 6, y - 4);
  }
}
