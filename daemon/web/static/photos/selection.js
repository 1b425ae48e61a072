// Which items are selected. It holds ids, so it outlasts scrolling and changes to the library.

import { element, number } from "./common.js";
import { anchorOf, listIds } from "./listing.js";

const selected = new Set();
const listeners = [];
// Where a range starts: the item that was ticked last, and its index then.
let last = null;

export const isSelected = (item) => selected.has(item.id);
export const selectedIds = () => [...selected];
export const isSelecting = () => selected.size > 0;
export const onSelect = (listener) => listeners.push(listener);

export function select(ids, on = true) {
  for (const id of ids) selected[on ? "add" : "delete"](id);
  if (!selected.size) last = null;
  element("selection").hidden = !selected.size;
  element("selected").textContent = `${number(selected.size)} selected`;
  element("grid").classList.toggle("selecting", selected.size > 0);
  for (const listener of listeners) listener();
}

export const selectNone = () => select(selectedIds(), false);

export function toggle(item, index) {
  last = { item, index };
  select([item.id], !isSelected(item));
}

// The list's order: by clock reading, whatever the offset, and then by id.
const sortKey = (item) => item.date.slice(0, 19) + item.id;

export async function selectUpTo(item, index) {
  if (!last) return toggle(item, index);
  const [newer, older] = sortKey(item) > sortKey(last.item) ? [item, last.item] : [last.item, item];
  const isInRange = (each) => sortKey(each) >= sortKey(older);
  select(await listIds({ anchor: anchorOf(newer) }, isInRange, Math.abs(index - last.index)));
}

export async function toggleMonth({ month, count }) {
  const ids = await listIds({ at: month }, (item) => item.date.startsWith(month), count);
  select(ids, !ids.every((id) => selected.has(id)));
}

export const selectAll = async () => select(await listIds());
