// The first page's map. Only what is in view is drawn, and thinned, so any number of places fits.
"use strict";

const DOT_SPACING_PX = 7;
const MAX_DOTS = 2500;
const MAX_LABELS = 36;

// The longitude opposite the widest empty stretch: a collection around Fiji stays in one piece.
function centreLongitude(places) {
  const lons = places.map((place) => place.lon).sort((a, b) => a - b);
  let widest = lons[0] + 360 - lons.at(-1), centre = (lons[0] + lons.at(-1)) / 2;
  for (let i = 1; i < lons.length; i++) {
    const gap = lons[i] - lons[i - 1];
    if (gap > widest && gap > 180) [widest, centre] = [gap, lons[i] + (360 - gap) / 2];
  }
  return centre;
}

// The places that the first view frames: a few strays must not shrink the rest to one dot.
function mainBody(places) {
  const quantile = (values, share) => values.sort((a, b) => a - b)[Math.floor(share * (values.length - 1))];
  const middle = L.latLng(["lat", "lng"].map((axis) => quantile(places.map((p) => p.position[axis]), 0.5)));
  const distances = places.map((place) => middle.distanceTo(place.position));
  const limit = places.length < 10 ? Infinity : 3 * quantile([...distances], 0.75);
  return places.filter((_, i) => distances[i] <= limit);
}

function createAtlas(cardOf) {
  const mapped = (places) => places.filter((place) => "lat" in place);
  const all = mapped(DATA.places), centre = centreLongitude(all);
  const at = (lat, lon) =>
    L.latLng(Math.max(-MERCATOR_LIMIT, Math.min(MERCATOR_LIMIT, lat)), nearLongitude(lon, centre));
  for (const place of all) place.position = at(place.lat, place.lon);
  const dots = [];
  for (let i = 0; i < DATA.dots.length; i += 2) dots.push(at(DATA.dots[i], DATA.dots[i + 1]));

  const map = baseMap({ dots, renderer: L.canvas({ tolerance: 6 }) });
  const drawn = L.layerGroup().addTo(map), halo = L.layerGroup().addTo(map);
  const colours = Object.fromEntries(Object.keys(DATA.statuses).map((s) => [s, styleColour("--tone", s)]));
  const ruler = element("canvas").getContext("2d");
  ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  let shown = [];

  function inView() {
    const frame = L.bounds([0, 0], map.getSize()), cells = new Set(), found = [];
    for (const place of shown) {
      const point = map.latLngToContainerPoint(place.position);
      const cell = `${point.divideBy(DOT_SPACING_PX).floor()}`;
      if (!frame.contains(point) || cells.has(cell)) continue;
      cells.add(cell);
      if (found.push([place, point]) === MAX_DOTS) break;
    }
    return found;
  }

  const errorPixels = ({ error = 0, position }) =>
    error / map.distance(position, map.unproject(map.project(position).add([1, 0])));

  function drawPlace(place, crowded) {
    const color = colours[place.status], pixels = errorPixels(place);
    // A circle smaller than its dot is invisible; one larger than the view only tints it.
    if (pixels > 4 && (pixels < map.getSize().x / 2 || shown.length === 1)) {
      const sure = place.status === "located";
      L.circle(place.position, {
        radius: place.error, color, weight: 1.2, opacity: sure ? 0.85 : 0.5, interactive: false,
        fillOpacity: sure ? 0.14 : 0.025, dashArray: sure ? null : "4 4",
      }).addTo(drawn).bringToBack();
    }
    const popup = { closeButton: false, minWidth: 190, offset: [0, 0] };
    L.circleMarker(place.position, { radius: crowded ? 3.5 : 5, color: "#fff", weight: crowded ? 1 : 1.5, fillColor: color, fillOpacity: 1 })
      .on("click", () => map.openPopup(cardOf(place), place.position, popup)).addTo(drawn);
  }

  // Each label takes the free side of its place that hides the fewest other places.
  function drawLabels(places) {
    const size = map.getSize(), frame = L.bounds([4, 4], [size.x - 4, size.y - 54]);
    const taken = [L.bounds([0, 0], [50, 80]), L.bounds([size.x - 110, 0], [size.x, 46])];
    const most = Math.min(MAX_LABELS, (size.x * size.y) / 20000), leading = places.slice(0, 400);
    let count = 0;
    for (const [place, point] of leading) {
      if (taken.some((box) => box.contains(point))) continue;
      const width = Math.min(150, ruler.measureText(place.name).width) + (place.cover ? 39 : 18);
      const gap = 4 + (errorPixels(place) < 30 ? Math.max(5, errorPixels(place)) : 5);
      const corners = [[gap, -13], [-gap - width, -13]];
      for (const left of [-width / 2, -20, 20 - width]) corners.push([left, -gap - 34], [left, gap + 8]);
      const [free] = corners
        .map((corner) => ({ corner, box: L.bounds(point.add(corner).subtract([2, 2]), point.add(corner).add([width + 2, 28])) }))
        .filter(({ box }) => frame.contains(box) && !taken.some((other) => other.intersects(box)))
        .map((side) => ({ ...side, hides: leading.filter(([, other]) => side.box.contains(other)).length }))
        .sort((a, b) => a.hides - b.hides);
      if (!free) continue;
      taken.push(free.box, L.bounds(point.subtract([5, 5]), point.add([5, 5])));
      const picture = place.cover && element("img", { src: place.cover, alt: "" });
      const style = `left:${free.corner[0]}px;top:${free.corner[1]}px`;
      label(place.position, element("a", { href: place.page, style }, picture, element("bdi", {}, place.name))).addTo(drawn);
      if (++count >= most) break;
    }
  }

  map.on("moveend", () => {
    drawn.clearLayers();
    const places = inView();
    for (const [place] of [...places].reverse()) drawPlace(place, places.length > 200);
    drawLabels(places);
  });

  return {
    map,
    show(places) {
      shown = mapped(places);
      map.closePopup();
      const framed = shown.length && shown.length < all.length ? shown : mainBody(all);
      const bounds = L.latLngBounds(framed.map((place) => place.position));
      if (framed.length === 1) bounds.extend(framed[0].position.toBounds(2 * (framed[0].error ?? 0)));
      const margin = Math.min(80, map.getSize().x / 10);
      map.fitBounds(bounds, { padding: [margin, margin], maxZoom: 17.5, animate: false });
    },
    point(place) {
      halo.clearLayers();
      if (place?.position) L.circleMarker(place.position, { radius: 13, color: "#17212b", weight: 2, fill: false, interactive: false }).addTo(halo);
    },
  };
}
