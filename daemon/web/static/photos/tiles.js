// What the grid is made of: tiles and month headings.

import { counted, make, monthName } from "./common.js";
import { address } from "./server.js";

const RETRY_MS = 4000;

export const thumbnailOf = (item) => address("photo-picture", { id: item.id });

export function makeHeading({ month, count }) {
  const button = make("button", { ariaLabel: `Select ${monthName(month)}` }, "Select");
  return make("div", { className: "month" }, make("h2", {}, monthName(month)), make("small", {}, counted(count)), button);
}

export function makeTile(item) {
  if (!item) return make("div", { className: "tile" });
  const button = make("button", { ariaLabel: item.name }, item.thumbnail ? thumbnail(item) : item.name);
  const box = make("input", { type: "checkbox", ariaLabel: `Select ${item.name}` });
  const tile = make("div", { className: "tile", title: item.name }, button, make("label", {}, box));
  const marks = [item.favorite && "♥", item.live && "LIVE", item.type === "video" && `▶ ${length(item.duration)}`];
  if (marks.some(Boolean)) tile.append(make("span", { className: "mark" }, marks.filter(Boolean).join(" ")));
  return tile;
}

function length(duration) {
  const seconds = Math.round(duration);
  return seconds ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "";
}

// On a new device the thumbnails arrive after the list, so a missing one is asked for again.
function thumbnail(item, wait = RETRY_MS) {
  const image = make("img", { alt: "", decoding: "async", fetchPriority: "low", draggable: false, src: thumbnailOf(item) });
  image.onerror = () => {
    const name = make("span", {}, item.name);
    image.replaceWith(name);
    setTimeout(() => name.isConnected && name.replaceWith(thumbnail(item, 2 * wait)), wait);
  };
  return image;
}

// Without its address, a picture that is still on its way stops loading.
export function discard(part) {
  part.querySelector("img")?.removeAttribute("src");
  part.remove();
}
