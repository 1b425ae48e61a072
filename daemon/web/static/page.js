// What every page does: live regions, error messages, and one action for one gesture.

const RETRY_MS = 2000;
const SILENCE_MS = 8000;
const LOST = "This page has lost the daemon";

const { classList } = document.documentElement;
let postponed;

function showNotice(message, isLost) {
  classList.toggle("lost", isLost);
  for (const notice of document.querySelectorAll(".lost-notice")) {
    if (notice.textContent !== message) notice.textContent = message;
    notice.hidden = !message;
  }
  // An error page that was served for want of the daemon gives way to the real one.
  if (!isLost && document.querySelector("[data-reload]")) location.reload();
}

// The HTML comes from our own templates, which escape everything that users wrote.
// `show` is also told whether the message is the first of a connection. With no region, it only watches the daemon.
export function follow(region, address, show) {
  const socket = new WebSocket(new URL(address, location).href.replace(/^http/, "ws"));
  let first = true;
  let silence;

  function retry(delay) {
    clearTimeout(silence);
    socket.onmessage = socket.onclose = null;
    socket.close();
    setTimeout(follow, delay, region, address, show);
  }

  function fail(message, isLost = true) {
    showNotice(message, isLost);
    region?.classList.toggle("stale", !isLost);
    retry(RETRY_MS);
  }

  function expectPulse() {
    clearTimeout(silence);
    silence = setTimeout(fail, SILENCE_MS, `${LOST}: it does not answer, or the connection has stalled.`);
  }

  socket.onmessage = ({ data }) => {
    const { html, error, stopped } = JSON.parse(data);
    if (stopped) return fail(`${LOST}: it is not running. Start it with \`ramet run\`, and the page carries on.`);
    if (error) return fail(error, false);
    expectPulse();
    if (region && html === undefined) return;
    if (first) showNotice("", false);
    region?.classList.remove("stale");
    show?.(html, first);
    first = false;
  };
  // A browser may close a good connection when a form is sent, so only a new one that fails counts.
  socket.onclose = () => first ? fail(`${LOST}: \`ramet web\` is gone or out of reach. If it was started again, open its new address.`) : retry(100);
  expectPulse();
}

// It waits out a click under way and keeps the focus, or progress would make the buttons unusable.
function replace(region, html) {
  clearTimeout(postponed);
  if (region.matches(":active")) {
    postponed = setTimeout(replace, 100, region, html);
    return;
  }
  // By where it leads: the control in the same place may belong to another space by now.
  const target = (control) => control.href ?? control.form?.action;
  const focused = region.contains(document.activeElement) && target(document.activeElement);
  region.innerHTML = html;
  [...region.querySelectorAll("a, button")].find((each) => target(each) === focused)?.focus({ preventScroll: true });
}

for (const region of document.querySelectorAll("[data-live]")) {
  follow(region, region.dataset.live, (html) => replace(region, html));
}
if (!document.querySelector("[data-live], [data-source]")) follow(null, "pulse");

// The rest of a double click, or a key that is held, would act on whatever the first press put there.
function ignoreRepeat(event) {
  const repeated = event.detail > 1 || (event.repeat && ["Enter", " "].includes(event.key));
  const acts = event.target.closest("button:not([data-repeats]), .button") || (event.key === "Enter" && event.target.form);
  if (repeated && acts) {
    event.preventDefault();
    event.stopPropagation();
  }
}
addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);

addEventListener("submit", (event) => {
  if (classList.contains("sending")) event.preventDefault();
  else if (event.target.method === "post") classList.add("sending");
});
addEventListener("pageshow", () => classList.remove("sending"));
window.navigation?.addEventListener("navigateerror", () => classList.remove("sending"));
classList.add("guarded");
