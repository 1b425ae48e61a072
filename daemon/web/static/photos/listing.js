// The part of the list that the page holds: one run of items, and the counts by month.
// Each run is asked for by an item of the one before, so changes elsewhere in the list skip nothing.

import { list } from "./server.js";

export const MARGIN = 120;
const LARGEST_PAGE = 5000;

export let listing = { offset: 0, items: [], total: 0, months: [], version: null };
const listeners = [];
let queue = Promise.resolve();

// An item whose date is corrected gets another anchor. The old one still names its old position.
export const anchorOf = (item) => `${item.date} ${item.id}`;

export const itemAt = (index, run = listing) => run.items[index - run.offset];

export function indexOf(anchor) {
  const found = listing.items.findIndex((item) => anchorOf(item) === anchor);
  return found < 0 ? null : listing.offset + found;
}

// `listener` is given the run before, and how far the anchor has moved since.
export const onLoad = (listener) => listeners.push(listener);

// Loads go one at a time. `where` is called when it is this one's turn, and gives its arguments.
export function load(where) {
  const loaded = queue.then(async () => {
    const start = where();
    const [before, was] = [listing, indexOf(start.anchor)];
    listing = await list({ limit: 3 * MARGIN, months: 1, ...start });
    for (const listener of listeners) listener(before, was === null ? 0 : listing.position - was);
  });
  queue = loaded.catch(() => {});
  return loaded;
}

// The arguments for a run around `index`, counted from the nearest item that is held.
export function around(index) {
  const nearest = Math.max(listing.offset, Math.min(index, listing.offset + listing.items.length - 1));
  const item = index > 0 && itemAt(nearest);
  return item ? { anchor: anchorOf(item), offset: index - nearest - MARGIN } : { offset: Math.max(0, index - MARGIN) };
}

// The item after (1) or before (-1) this one, which may have left the list.
export async function beside(item, by) {
  const anchor = anchorOf(item);
  const isHeld = (index) => index !== null && (itemAt(index + by) || index + by < 0 || index + by >= listing.total);
  if (!isHeld(indexOf(anchor))) await load(() => ({ anchor, offset: -MARGIN }));
  const index = indexOf(anchor);
  return itemAt(index === null ? listing.position + Math.min(by, 0) : index + by);
}

// The ids from `start` on, for as long as `wanted` holds. About `expected` of them are asked for at once.
export async function listIds(start = {}, wanted = () => true, expected = LARGEST_PAGE) {
  const ids = [];
  const limit = Math.min(expected + MARGIN, LARGEST_PAGE);
  for (let where = start; where; ) {
    const { items, next } = await list({ ...where, limit });
    const kept = items.filter(wanted);
    ids.push(...kept.map((item) => item.id));
    where = next && kept.length === items.length ? { after: next } : null;
  }
  return ids;
}
