// What the viewer says about an item: its name, date, place, texts, camera and albums.

import { dayAndTime, element, make } from "./common.js";
import { address } from "./server.js";

export function showCaption({ name, date, title }) {
  element("caption").textContent = [title, name, dayAndTime(date)].filter(Boolean).join(" · ");
}

export function showFacts(item) {
  const rating = item.rating < 0 ? "Rejected" : "★".repeat(item.rating);
  const texts = [
    item.description,
    [item.favorite && "♥", rating].filter(Boolean).join(" "),
    item.keywords.length && `Keywords: ${item.keywords.join(", ")}`,
    item.albums.length && `Albums: ${item.albums.join(", ")}`,
    item.camera,
    item.width && `${item.width} × ${item.height}`,
  ];
  element("facts").replaceChildren(place(item.gps), ...texts.filter(Boolean).map((text) => make("p", { dir: "auto" }, text)));
}

// The map is only a link, so no other host hears of a place unless the user follows it.
function place(gps) {
  if (!gps) return make("p", {}, "No place");
  const [latitude, longitude] = gps.map((degrees) => degrees.toFixed(5));
  const text = `${Math.abs(latitude)}° ${latitude < 0 ? "S" : "N"}, ${Math.abs(longitude)}° ${longitude < 0 ? "W" : "E"}`;
  const nearby = make("a", { href: address("photos", { place: `${latitude},${longitude},1` }) }, "Photos nearby");
  const href = `https://www.openstreetmap.org/?mlat=${latitude}&mlon=${longitude}&zoom=15`;
  return make("p", {}, make("span", {}, text), nearby, make("a", { href, target: "_blank", rel: "noreferrer" }, "OpenStreetMap ↗"));
}
