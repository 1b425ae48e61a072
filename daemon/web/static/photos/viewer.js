// One item at a time, over the grid. It has an entry in the browser's history, so Back closes it.

import { addToAlbum } from "./albums.js";
import { element } from "./common.js";
import { edit } from "./editor.js";
import { showCaption, showFacts } from "./facts.js";
import { focusOn, reveal, savePosition } from "./grid.js";
import { beside, listing, onLoad } from "./listing.js";
import { fail, placeNotice } from "./notice.js";
import { address, get } from "./server.js";
import { clearStage, playLive, showOnStage } from "./stage.js";
import { move } from "./trash.js";

const TIME_TO_LOOK_MS = 600;
const SETTLE_MS = 100;
const STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 };

const viewer = element("viewer");
let viewed = null;
let steps = Promise.resolve();
let settling;
let leaving = false;

export function open(item) {
  savePosition();
  history.pushState({ ...history.state, viewed: item }, "");
  followHistory();
}

export function followHistory() {
  leaving = false;
  const item = history.state?.viewed;
  if (item && !viewer.open) {
    viewer.showModal();
    view(item);
  } else if (!item && viewed) {
    const last = viewed;
    viewed = null;
    for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
    clearStage();
    focusOn(last);
    savePosition();
  }
  placeNotice();
}

function leave(event) {
  event?.preventDefault();
  if (leaving || !history.state?.viewed) return;
  leaving = true;
  history.back();
}

function view(item) {
  if (!viewer.open) return;
  viewed = item;
  showCaption(item);
  element("facts").replaceChildren();
  element("download").href = address("photo-original", { id: item.id });
  element("play").hidden = !item.live;
  showOnStage(item);
  reveal(item);
  clearTimeout(settling);
  settling = setTimeout(describe, SETTLE_MS);
}

async function describe() {
  const item = viewed;
  if (!item) return;
  if (!leaving) history.replaceState({ ...history.state, viewed: item }, "");
  // If this fails, so does the picture, and the stage says why.
  const details = await get("photo-details", { id: item.id }).catch(() => null);
  if (!details || item !== viewed) return;
  showCaption(details);
  showFacts(details);
}

// One after another, so that no press is lost while more of the list is loading.
function step(by) {
  steps = steps
    .then(async () => {
      const item = viewed && (await beside(viewed, by));
      if (item) view(item);
    })
    .catch((error) => fail(`The next photo could not be listed: ${error.message}`));
}

async function moveViewed() {
  const [button, item] = [element("move"), viewed];
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  const showNext = async () => {
    if (viewed !== item) return;
    const next = (await beside(item, 1)) ?? (await beside(item, -1));
    if (next) view(next);
    else leave();
  };
  await move([item.id], item.name, showNext, () => view(item));
  // The next item is now under the same button. A press that comes sooner was not meant for it.
  setTimeout(() => (button.ariaDisabled = false), TIME_TO_LOOK_MS);
}

// On the window, since the focus leaves the dialog when the element that had it is removed.
addEventListener("keydown", (event) => {
  const by = STEPS[event.key];
  if (!by || !viewed || event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog.card[open]")) return;
  if (event.target.tagName === "VIDEO" && event.key.startsWith("Arrow")) return; // They seek.
  event.preventDefault();
  step(by);
});
addEventListener("popstate", followHistory);
onLoad(({ version }) => version !== listing.version && describe());
viewer.oncancel = element("close").onclick = leave;
viewer.onclose = () => viewer.open || leave(); // A browser may close it without asking.
element("previous").onclick = () => step(-1);
element("next").onclick = () => step(1);
element("play").onclick = () => playLive(viewed);
element("move").onclick = moveViewed;
element("edit-viewed").onclick = () => edit([viewed.id]);
element("add-viewed")?.addEventListener("click", () => addToAlbum([viewed.id]));
