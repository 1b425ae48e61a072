// Connects the page's controls to its parts, and keeps it up with the library.

import { addToAlbum, refreshAlbums, removeFromAlbum } from "./albums.js";
import { counted, element, monthName } from "./common.js";
import { edit } from "./editor.js";
import { draw, goToDate, isBroken, refresh } from "./grid.js";
import { anchorOf, indexOf, listing, onLoad } from "./listing.js";
import { act } from "./notice.js";
import { isSelecting, onSelect, selectAll, selectNone, selectUpTo, selectedIds, toggle, toggleMonth } from "./selection.js";
import { get, inTrash } from "./server.js";
import { move } from "./trash.js";
import { followHistory, open } from "./viewer.js";

const POLL_MS = 2000;

const jump = element("jump").elements.date;
let albumsVersion;

// A failure needs no message here: the page says when it has lost the daemon, and the next poll tries again.
async function followAlbums(version) {
  if (albumsVersion === version) return;
  albumsVersion = version;
  await refreshAlbums().catch(() => (albumsVersion = null));
}

async function poll() {
  const answer = document.hidden ? null : await get("photo-version").catch(() => null);
  if (answer) {
    // The trash stays as it was listed, so that nothing slips in just before it is emptied.
    if (isBroken() || (answer.version !== listing.version && !inTrash)) await refresh();
    await followAlbums(answer.version);
  }
  setTimeout(poll, POLL_MS);
}

onLoad((before) => {
  if (before.version === listing.version) return;
  element("total").textContent = counted(listing.total);
  element("hint").hidden = listing.total > 0;
  element("months").replaceChildren(...listing.months.map(({ month }) => new Option(monthName(month), month)));
  if (before.version) followAlbums(listing.version);
});
onSelect(draw);

element("grid").onclick = ({ target, shiftKey, ctrlKey, metaKey }) => {
  const { item, month } = target.closest("input, button")?.closest("#grid > *") ?? {};
  const index = item && indexOf(anchorOf(item));
  if (month) act("Selecting", () => toggleMonth(month));
  else if (!item) return;
  else if (shiftKey) act("Selecting", () => selectUpTo(item, index));
  else if (target.type === "checkbox" || ctrlKey || metaKey || isSelecting()) toggle(item, index);
  else open(item);
};

const buttons = {
  "new-album": () => addToAlbum([]),
  "select-all": () => act("Selecting", selectAll),
  "select-none": selectNone,
  "edit-selected": edit,
  "add-selected": addToAlbum,
  "remove-selected": removeFromAlbum,
  "move-selected": (ids) => move(ids, counted(ids.length)),
};
for (const [id, action] of Object.entries(buttons)) element(id)?.addEventListener("click", () => action(selectedIds()));

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.target.matches("input:not([type=checkbox]), select")) return;
  if (event.key === "Escape") selectNone();
  if (event.key === "a" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    buttons["select-all"]();
  }
});

jump.form.onsubmit = (event) => {
  event.preventDefault();
  act(`Going to ${jump.value}`, async () => {
    await goToDate(jump.value.trim());
    jump.value = ""; // Or it would narrow the list of months.
    jump.blur();
  });
};
// Picking from the list of months is not typing.
jump.oninput = ({ inputType }) => [undefined, "insertReplacementText"].includes(inputType) && jump.form.requestSubmit();

await refresh();
followHistory();
setTimeout(poll, POLL_MS);
