// The grid holds only the tiles near the screen, so a library of any size costs the same to scroll.
// Its position is an item and not a number of pixels, and so outlasts a resize, a reload and any change.

import { element, monthName } from "./common.js";
import { HEADING, Layout } from "./layout.js";
import { MARGIN, anchorOf, around, indexOf, itemAt, listing, load, onLoad } from "./listing.js";
import { isSelected } from "./selection.js";
import { discard, makeHeading, makeTile } from "./tiles.js";

const SPARE_ROWS = 2;
const SETTLE_MS = 60;

const grid = element("grid");
const tools = element("tools");
let layout = new Layout([], grid.clientWidth);
let parts = new Map();
// The item in the top row, and how many tile heights of it are scrolled past. Null at the very top.
let position = null;
let range = { first: 0, end: 0 };
let settling;
let loads = 0;
let loadedFor;

const toolsBottom = () => parseFloat(getComputedStyle(tools).top) + tools.offsetHeight;

// How much of the grid is above the part that can be seen.
const scrolled = () => toolsBottom() - grid.getBoundingClientRect().top;

function notePosition() {
  const y = scrolled();
  if (y <= 0 || !layout.months.length) {
    position = null;
    return;
  }
  // The same item for as long as it is in that row, or each resize would creep upwards.
  const { first, end } = layout.row(y + 1);
  const index = position && position.index >= first && position.index < end ? position.index : first;
  position = { index, past: (y - layout.tile(index).top) / layout.side };
}

function layOut() {
  layout = new Layout(listing.months, grid.clientWidth);
  grid.style.height = `${layout.height}px`;
  if (position && listing.total) {
    position.index = Math.max(0, Math.min(position.index, listing.total - 1));
    const distance = layout.tile(position.index).top + position.past * layout.side - scrolled();
    if (Math.abs(distance) >= 1) scrollBy(0, distance);
  }
  draw();
}

export function draw() {
  notePosition();
  const [y, spare] = [scrolled(), SPARE_ROWS * layout.side];
  range = listing.total ? { first: layout.row(y - spare).first, end: layout.row(y + innerHeight + spare).end } : { first: 0, end: 0 };
  const wanted = new Map();
  const place = (key, makePart, { left, top }, width, height) => {
    const part = parts.get(key) ?? makePart();
    part.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px`;
    wanted.set(key, part);
    return part;
  };
  for (let index = range.first; index < range.end; index++) {
    const [month, item] = [layout.monthOf(index), itemAt(index)];
    if (index === month.offset) {
      place(`${month.month} ${month.count}`, () => makeHeading(month), { left: 0, top: month.top }, layout.width, HEADING).month = month;
    }
    const tile = place(item ? JSON.stringify(item) : index, () => makeTile(item), layout.tile(index), layout.side, layout.side);
    tile.item = item;
    if (item) tile.querySelector("input").checked = isSelected(item);
  }
  replaceParts(wanted);
  element("month").textContent = position ? monthName(layout.monthOf(position.index).month) : "";
  // While the scroll bar is dragged, tiles come and go too fast to be worth fetching.
  clearTimeout(settling);
  settling = setTimeout(settle, SETTLE_MS);
  if (itemAt(range.first) || itemAt(range.end - 1)) loadMore();
}

// In reading order, for the Tab key. What stays is not moved, since it would lose the focus.
function replaceParts(wanted) {
  for (const [key, part] of parts) if (!wanted.has(key)) discard(part);
  let next = grid.firstChild;
  for (const part of wanted.values()) {
    if (part === next) next = next.nextSibling;
    else grid.insertBefore(part, next);
  }
  parts = wanted;
}

function settle() {
  savePosition();
  loadMore();
}

export function savePosition() {
  if (!listing.version) return;
  const item = position && itemAt(position.index);
  const saved = position && { ...position, anchor: item && anchorOf(item) };
  if (JSON.stringify(saved) !== JSON.stringify(history.state?.position ?? null)) {
    history.replaceState({ ...history.state, position: saved }, "");
  }
}

function loadMore() {
  const ends = [Math.max(0, range.first - MARGIN / 3), Math.min(listing.total, range.end + MARGIN / 3) - 1];
  if (!loads && listing.total && loadedFor !== range.first && !ends.every((index) => itemAt(index))) refresh();
}

// It never fails: the reason is shown above the grid until a later load succeeds.
export async function refresh() {
  const saved = !listing.version && history.state?.position;
  loads++;
  try {
    await load(() => {
      loadedFor = range.first;
      if (saved?.anchor) return { anchor: saved.anchor, offset: -MARGIN };
      return { ...around(saved ? saved.index : range.first), limit: Math.max(MARGIN, range.end - range.first) + 2 * MARGIN };
    });
    if (saved) goTo(listing.position ?? saved.index, saved.past);
    showProblem("");
  } catch (error) {
    showProblem(`The photos could not be listed: ${error.message}`);
  } finally {
    loads--;
  }
  loadMore();
}

export const isBroken = () => !element("unlisted").hidden;

function showProblem(text) {
  Object.assign(element("unlisted"), { textContent: text, hidden: !text });
  if (text && !listing.version) element("total").textContent = "";
}

function goTo(index, past) {
  position = { index, past };
  layOut();
}

export async function goToDate(date) {
  await load(() => ({ at: date }));
  const index = Math.min(listing.offset, listing.total - 1);
  const startsMonth = listing.months.some((month) => month.offset === index);
  goTo(index, startsMonth ? -HEADING / layout.side : 0);
}

// Scrolls only if the item is out of sight.
export function reveal(item) {
  const index = indexOf(anchorOf(item));
  if (index === null) return;
  const top = layout.tile(index).top - scrolled();
  if (top + layout.side < 0 || top > innerHeight - toolsBottom()) goTo(index, -1);
}

export const focusOn = (item) =>
  [...parts.values()].find((part) => part.item?.id === item.id)?.firstChild.focus({ preventScroll: true });

// The first item from the top row on that is still listed takes the top row.
function indexNow(before, moved) {
  for (let index = position.index; itemAt(index, before); index++) {
    const now = indexOf(anchorOf(itemAt(index, before)));
    if (now === null) continue;
    // At the start of the new run, those before it may only have been cut off.
    if (index === position.index || now > listing.offset || now === 0) return now;
    break;
  }
  return position.index + moved;
}

onLoad((before, moved) => {
  if (grid.clientWidth === layout.width) notePosition();
  if (position) position.index = indexNow(before, moved);
  if (before.version !== listing.version || !itemAt(range.first)) loadedFor = undefined;
  layOut();
});

const follow = () => (grid.clientWidth === layout.width ? draw() : layOut());
history.scrollRestoration = "manual";
addEventListener("scroll", follow, { passive: true });
addEventListener("resize", follow);
addEventListener("beforeunload", savePosition);
new ResizeObserver(() => requestAnimationFrame(follow)).observe(tools);
