// The grid holds only the tiles near the screen, so a library of any size costs the same to scroll.

import { showTrouble } from "./page.js";

const BATCH = 200;
const BATCHES_KEPT = 30;
const TILE = 160;
const SPARE_ROWS = 2;
const SETTLE_MS = 60;

const element = (id) => document.getElementById(id);
const grid = element("grid");
const viewer = element("viewer");
const batches = new Map();
const tiles = new Map();
let total = 0;
let viewed = null;
let settling;

const address = (path, values) => `${path}${location.search || "?"}&${new URLSearchParams(values)}`;

async function call(path, values, method = "GET") {
  const response = await fetch(address(path, values), { method, headers: { Accept: "application/json" } });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

async function itemAt(index) {
  const number = Math.floor(index / BATCH);
  if (!batches.has(number)) {
    batches.set(number, call("photo-items", { offset: number * BATCH, limit: BATCH }));
    if (batches.size > BATCHES_KEPT) batches.delete(batches.keys().next().value);
  }
  try {
    const batch = await batches.get(number);
    total = batch.total;
    return batch.items[index % BATCH];
  } catch (error) {
    batches.delete(number);
    throw error;
  }
}

function layOut() {
  const columns = Math.max(3, Math.round(grid.clientWidth / TILE));
  const side = grid.clientWidth / columns;
  grid.style.height = `${Math.ceil(total / columns) * side}px`;
  const above = -grid.getBoundingClientRect().top;
  const first = Math.max(0, Math.floor(above / side) - SPARE_ROWS) * columns;
  const end = Math.min(total, (Math.ceil((above + innerHeight) / side) + SPARE_ROWS) * columns);
  for (const [index, tile] of tiles) {
    if (index < first || index >= end) drop(index, tile);
  }
  for (let index = first; index < end; index++) {
    const { style } = tiles.get(index) ?? addTile(index);
    style.width = style.height = `${side}px`;
    style.left = `${(index % columns) * side}px`;
    style.top = `${Math.floor(index / columns) * side}px`;
  }
  // While the scroll bar is dragged, tiles come and go too fast to be worth fetching.
  const topmost = Math.max(0, Math.round(above / side)) * columns;
  clearTimeout(settling);
  settling = setTimeout(fill, SETTLE_MS, topmost);
  if (batches.has(Math.floor(first / BATCH))) fill(topmost);
}

function addTile(index) {
  const tile = grid.appendChild(document.createElement("button"));
  tile.className = "tile";
  tile.onclick = () => {
    viewer.showModal();
    view(index);
  };
  tiles.set(index, tile);
  return tile;
}

function drop(index, tile) {
  tile.querySelector("img")?.removeAttribute("src");
  tile.remove();
  tiles.delete(index);
}

function fill(topmost) {
  itemAt(topmost).then((item) => (element("month").textContent = item?.date?.slice(0, 10) ?? ""));
  tiles.forEach(async (tile, index) => {
    const item = tile.title ? null : await itemAt(index);
    if (!item || tile.title || !tile.isConnected) return;
    tile.title = item.name;
    tile.classList.toggle("video", item.type === "video");
    tile.append(item.thumbnail ? image(item, {}) : item.name);
  });
}

function image(item, size) {
  const img = new Image();
  img.alt = item.name;
  img.decoding = "async";
  img.src = address("photo-picture", { id: item.id, ...size });
  return img;
}

async function view(index) {
  if (index < 0 || index >= total) return;
  const item = await itemAt(index);
  if (!viewer.open) return;
  if (!item) {
    viewer.close();
    return reload();
  }
  viewed = { index, item };
  const original = address("photo-original", { id: item.id });
  element("download").href = original;
  element("caption").textContent = `${item.name} · ${item.date.slice(0, 16).replace("T", " ")}`;
  const shown =
    item.type === "video"
      ? Object.assign(document.createElement("video"), { src: original, controls: true })
      : image(item, { large: 1 });
  shown.onerror = () => shown.replaceWith("It cannot be shown here, or no connected device has it.");
  element("stage").replaceChildren(shown);
}

const step = (by) => viewed && view(viewed.index + by);

async function reload() {
  batches.clear();
  await itemAt(0);
  tiles.forEach((tile, index) => drop(index, tile));
  element("total").textContent = `${total.toLocaleString("en")} ${total === 1 ? "item" : "items"}`;
  layOut();
}

element("move").onclick = async () => {
  if (!viewed) return;
  const { index, item } = viewed;
  viewed = null;
  await call("photo-move", { id: item.id }, "POST");
  await reload();
  if (total) await view(Math.min(index, total - 1));
  else viewer.close();
};
element("close").onclick = () => viewer.close();
element("previous").onclick = () => step(-1);
element("next").onclick = () => step(1);
viewer.onclose = () => {
  viewed = null;
  element("stage").replaceChildren();
  element("caption").replaceChildren();
};
viewer.onkeydown = ({ key }) => {
  if (key === "ArrowLeft") step(-1);
  if (key === "ArrowRight") step(1);
};
addEventListener("scroll", layOut, { passive: true });
addEventListener("resize", layOut);
addEventListener("unhandledrejection", ({ reason }) => {
  viewer.close();
  showTrouble(reason.message);
});
reload();
