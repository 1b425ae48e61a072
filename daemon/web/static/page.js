// What every page does: live regions, confirmations and error messages.

const RETRY_MS = 2000;
const MAX_LINES = 2000;

let postponed;

export function showTrouble(message) {
  const trouble = document.getElementById("trouble");
  trouble.textContent = message ?? "";
  trouble.hidden = !message;
}

// The HTML comes from our own templates, which escape everything that users wrote.
function follow(region) {
  const socket = new WebSocket(new URL(region.dataset.live, location).href.replace(/^http/, "ws"));
  let first = true;
  let reason = "This page has lost `ramet web`. If it was started again, open its new address.";
  socket.onmessage = ({ data }) => {
    const { html, error } = JSON.parse(data);
    if (error) {
      reason = error;
    } else if (first || !("appends" in region.dataset)) {
      showTrouble(null);
      replace(region, html);
    } else {
      append(region, html);
    }
    first = false;
  };
  socket.onclose = () => {
    showTrouble(reason);
    setTimeout(follow, RETRY_MS, region);
  };
}

// It waits out a click under way and keeps the focus, or progress would make the buttons unusable.
function replace(region, html) {
  clearTimeout(postponed);
  if (region.matches(":active")) {
    postponed = setTimeout(replace, 100, region, html);
    return;
  }
  const controls = () => [...region.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  region.innerHTML = html;
  controls()[focused]?.focus({ preventScroll: true });
}

function append(region, html) {
  const atEnd = region.scrollHeight - region.scrollTop - region.clientHeight < 40;
  region.insertAdjacentHTML("beforeend", html);
  for (let extra = region.childElementCount - MAX_LINES; extra > 0; extra--) region.firstElementChild.remove();
  if (atEnd) region.scrollTop = region.scrollHeight;
}

document.querySelectorAll("[data-live]").forEach(follow);

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
