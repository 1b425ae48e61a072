// Corrects one item or a selection. Only the fields that were changed are sent.

import { counted, element } from "./common.js";
import { ask } from "./dialog.js";
import { act } from "./notice.js";
import { change, get } from "./server.js";

const dialog = element("editor");
const form = dialog.querySelector("form");

const values = () => Object.fromEntries(new FormData(form));
const words = (text) => text.split(",").map((word) => word.trim()).filter(Boolean);

export const edit = (ids) =>
  act("Opening the editor", async () => {
    const item = ids.length === 1 ? await get("photo-details", { id: ids[0] }) : null;
    fill(item);
    const shown = values();
    ask(dialog, `Edit ${item?.name ?? counted(ids.length)}`, () => save(ids, shown, values(), item?.keywords ?? []));
  });

function fill(item) {
  form.reset();
  for (const part of form.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== (item ? "one" : "many");
  if (!item) return;
  const { title, name, date, description, rating, favorite } = item;
  const known = { title, name, date, description, rating, favorite, place: item.gps?.join(", "), keywords: item.keywords.join(", ") };
  for (const [key, value] of Object.entries(known)) form.elements[key].value = value ?? "";
}

async function save(ids, shown, typed, keywords) {
  const changes = corrections(shown, typed, keywords);
  const [corrected, renamed] = [Object.keys(changes).length > 0, typed.name !== shown.name];
  // The name goes first, because it can be sent again after a failure and a shift cannot.
  if (renamed) await change("rename", { id: ids[0], name: typed.name || null });
  if (corrected) await change("edit", { ids, ...changes });
  return corrected || renamed ? `Changed ${counted(ids.length)}.` : "Nothing was changed.";
}

// The arguments of `photos.edit`.
function corrections(shown, typed, keywords) {
  const changes = {};
  const changed = (key) => typed[key] !== shown[key];
  const reset = (key) => (changes.reset ??= []).push(key);
  for (const key of ["title", "description"].filter(changed)) changes[key] = typed[key];
  for (const key of ["rating", "favorite"].filter(changed)) changes[key] = JSON.parse(typed[key]);
  for (const key of ["date", "place"].filter(changed)) {
    const text = typed[key].trim();
    if (text.toLowerCase() === "original") reset(key);
    else if (text || shown[key]) changes[key] = key === "date" ? text : coordinates(text);
  }
  if (Number(typed.shift)) changes.shift = Math.round(typed.shift * typed.unit);
  // An imported keyword may hold a comma. It stays for as long as all its parts do.
  const after = words(typed.keywords);
  const kept = keywords.filter((keyword) => words(keyword).every((word) => after.includes(word)));
  const added = [...words(typed.add_keywords), ...after.filter((word) => !kept.flatMap(words).includes(word))];
  const removed = [...words(typed.remove_keywords), ...keywords.filter((keyword) => !kept.includes(keyword))];
  if (added.length) changes.add_keywords = added;
  if (removed.length) changes.remove_keywords = removed;
  return changes;
}

function coordinates(text) {
  if (!text || text.toLowerCase() === "none") return [];
  const match = text.match(/^([-+]?\d+(?:\.\d+)?)°?\s*([NS])?[,\s]+([-+]?\d+(?:\.\d+)?)°?\s*([EW])?$/i);
  if (!match) throw new Error("a place is a latitude and a longitude, such as 38.72, -9.14");
  const degrees = (amount, side) => (/[SW]/i.test(side ?? "") ? -Math.abs(amount) : Number(amount));
  return [degrees(match[1], match[2]), degrees(match[3], match[4])];
}
