// The list of albums, the name of the open one, and making and filling albums.

import { counted, element, make, number } from "./common.js";
import { ask } from "./dialog.js";
import { refresh } from "./grid.js";
import { act, report } from "./notice.js";
import { select } from "./selection.js";
import { address, asked, change, get } from "./server.js";

const links = element("albums");
const dialog = element("album-picker");
const { album: existing, path: newName } = dialog.querySelector("form").elements;
const pageTitle = document.title;
let albums = [];
let requests = 0;

function link(key, { id, count }, label, title) {
  const made = make("a", { href: address("photos", { [key]: id }) }, make("span", {}, label), make("small", {}, number(count)));
  if (asked.get(key) === id) {
    made.ariaCurrent = "page";
    element("title").textContent = title;
    document.title = `${title} · ${pageTitle}`;
  }
  return made;
}

function show(now) {
  if (JSON.stringify(now) === JSON.stringify(albums)) return;
  albums = now;
  const focused = document.activeElement.href;
  const rows = albums.flatMap((album) => [
    link("album", album, album.path, album.path),
    ...album.groups.map((group, at) => link("group", group, `↳ Group ${at + 1}`, `${album.path}, group ${at + 1}`)),
  ]);
  links.replaceChildren(...rows);
  rows.find((row) => row.href === focused)?.focus({ preventScroll: true });
}

export async function refreshAlbums() {
  const request = ++requests;
  const now = await get("photo-albums");
  if (request === requests) show(now);
}

// With no ids, it only makes an album.
export function addToAlbum(ids) {
  const choices = ids.length ? albums : [];
  existing.replaceChildren(new Option("", ""), ...choices.map(({ path, id }) => new Option(path, id)));
  existing.parentElement.hidden = !choices.length;
  newName.value = "";
  ask(dialog, ids.length ? `Add ${counted(ids.length)} to an album` : "New album", async () => {
    const path = newName.value.trim();
    const album = path ? await change("album.create", { path }) : albums.find(({ id }) => id === existing.value);
    if (!album) throw new Error(choices.length ? "choose an album, or name a new one" : "give the album a name");
    if (!ids.length) return `The album ${album.path} is ready.`;
    const { added } = await change("album.add", { album: album.id, ids });
    select(ids, false);
    return `Added ${counted(added)} to ${album.path}.`;
  });
}

export function removeFromAlbum(ids) {
  const given = { album: asked.get("album"), ids };
  const undo = () =>
    act("Undoing", async () => {
      report(`Put ${counted((await change("album.add", given)).added)} back.`);
      await refresh();
    });
  return act(`Removing ${counted(ids.length)}`, async () => {
    report(`Removed ${counted((await change("album.remove", given)).removed)} from the album.`, undo);
    select(ids, false);
    await refresh();
  });
}

existing.oninput = () => (newName.value = "");
newName.oninput = () => (existing.value = "");
show(JSON.parse(links.dataset.albums));
const current = links.querySelector("[aria-current]");
if (current) {
  const [inner, outer] = [current, links.parentElement].map((each) => each.getBoundingClientRect());
  links.parentElement.scrollBy(Math.max(0, inner.right - outer.right), Math.max(0, inner.bottom - outer.bottom));
}
