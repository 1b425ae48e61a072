// Says what came of an action, in sight however far the page is scrolled, and offers to undo it.

import { element } from "./common.js";

const SHOWN_MS = 6000;

const notice = element("notice");
let hiding;
let busy = false;

function show(report, failure, undo) {
  clearTimeout(hiding);
  placeNotice();
  notice.hidden = !report && !failure;
  element("report").textContent = report;
  element("failure").textContent = failure;
  Object.assign(element("undo"), { hidden: !undo, onclick: undo });
}

// A modal dialog covers all that is outside it.
export const placeNotice = () => element(element("viewer").open ? "viewer" : "dock").prepend(notice);

export function report(text, undo) {
  show(text, "", undo);
  if (!undo) hiding = setTimeout(show, SHOWN_MS, "", "");
}

export const fail = (text) => show("", text);

// Runs one action at a time. `doing` names it, as in "Trashing 3 items".
export async function act(doing, action) {
  if (busy) return;
  busy = true;
  const waiting = `${doing}…`;
  show(waiting, "");
  document.documentElement.classList.add("sending");
  try {
    await action();
    if (element("report").textContent === waiting) show("", "");
  } catch (error) {
    fail(`${doing} failed: ${error.message}`);
  } finally {
    busy = false;
    document.documentElement.classList.remove("sending");
  }
}

element("dismiss").onclick = () => show("", "");
