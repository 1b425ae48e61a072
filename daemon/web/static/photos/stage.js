// The picture or video in the viewer. Its thumbnail stands in while it loads, or if it cannot be shown.

import { element, make } from "./common.js";
import { address, get } from "./server.js";
import { thumbnailOf } from "./tiles.js";

// While an arrow key is held, items pass too fast to be worth drawing.
const SETTLE_MS = 80;
// By FFmpeg's name: the usual one, and the type by which to ask a browser.
const CODECS = {
  hevc: ["HEVC (H.265)", 'video/mp4; codecs="hvc1.1.6.L93.B0"'],
  h264: ["H.264", 'video/mp4; codecs="avc1.42E01E"'],
  vp8: ["VP8", 'video/webm; codecs="vp8"'],
  vp9: ["VP9", 'video/webm; codecs="vp9"'],
  av1: ["AV1", 'video/mp4; codecs="av01.0.04M.08"'],
  mpeg4: ["MPEG-4 Part 2"],
  mjpeg: ["Motion JPEG"],
};
const FOREIGN_CONTAINERS = /\.(avi|divx|mts|m2ts?|mpe?g|mod|tod|vob|wmv|asf|flv|dv)$/i;

const stage = element("stage");
let settling;

function say(text, { failed = false, retry = null } = {}) {
  stage.ariaBusy = Boolean(text) && !failed;
  Object.assign(element("stage-status"), { textContent: text, className: failed ? "failed" : "" });
  Object.assign(element("retry"), { hidden: !retry, onclick: retry });
}

function remove(media) {
  media.remove();
  media.removeAttribute("src");
  media.load?.(); // Or a video would go on downloading.
}

export function clearStage() {
  clearTimeout(settling);
  [...stage.children].forEach(remove);
  say("");
}

export function showOnStage(item) {
  clearStage();
  if (item.thumbnail) stage.append(make("img", { className: "stand-in", alt: "", src: thumbnailOf(item) }));
  say("Loading…");
  settling = setTimeout(item.type === "video" ? showVideo : showPicture, SETTLE_MS, item);
}

// Events of an element that has left the stage belong to an item that is no longer viewed.
function add(tag, properties, handlers) {
  const media = stage.appendChild(make(tag, { hidden: true, ...properties }));
  for (const [name, handler] of Object.entries(handlers)) {
    media.addEventListener(name, () => media.isConnected && handler(media));
  }
}

function showOnly(media) {
  for (const each of stage.children) each.hidden = each !== media;
  say("");
}

function showPicture(item) {
  const src = address("photo-picture", { id: item.id, large: 1 });
  const error = (image) => explain(image, { id: item.id }, () => showOnStage(item));
  add("img", { alt: item.name, fetchPriority: "high", src }, { load: showOnly, error });
}

function showVideo(item) {
  addVideo({ id: item.id }, { controls: true }, () => showOnStage(item), item.name);
}

export function playLive(item) {
  stage.querySelectorAll("video").forEach(remove);
  say("Loading…");
  addVideo({ id: item.id, live: 1 }, { autoplay: true }, () => playLive(item), "");
}

function addVideo(file, properties, retry, name) {
  const error = (video) => explain(video, file, retry, name);
  add("video", { ...properties, playsInline: true, preload: "auto", src: address("photo-original", file) }, {
    // A browser that knows only the sound's codec reports no error, and plays a black screen.
    loadedmetadata: (video) => video.videoWidth || error(video),
    loadeddata: (video) => video.videoWidth && showOnly(video),
    waiting: (video) => video.videoWidth && say("Loading…"),
    canplay: (video) => video.videoWidth && say(""),
    ended: (video) => file.live && showStill(),
    error,
  });
}

function showStill() {
  const still = [...stage.querySelectorAll("img")].findLast((image) => image.naturalWidth);
  for (const each of stage.children) each.hidden = each !== still;
}

// The daemon knows whether it can give the file. If it can, the fault is the browser's or the link's.
async function explain(media, file, retry, name) {
  media.pause?.();
  showStill();
  const lost = media.tagName === "IMG" || media.error?.code === MediaError.MEDIA_ERR_NETWORK;
  const reason = await get("photo-check", file).then(
    ({ codec }) => (lost ? "the transfer broke off" : unplayable(media, codec, name)),
    (error) => error.message,
  );
  if (!media.isConnected) return;
  remove(media);
  say(`${file.live ? "The moving part" : "The original"} cannot be shown: ${reason.replace(/\.?$/, ".")}`, { failed: true, retry });
}

function unplayable(video, codec, name) {
  const container = name.match(FOREIGN_CONTAINERS)?.[1];
  const [label, type] = CODECS[codec] ?? [codec?.toUpperCase()];
  let reason = `this browser cannot play ${label} video`;
  if (container) reason = `this browser cannot play ${container.toUpperCase()} files`;
  else if (!codec) reason = "the file is damaged, or holds no video that ramet knows";
  else if (type && video.canPlayType(type)) reason = `this browser could not decode this ${label} video, which may be damaged`;
  return name ? `${reason}; download it to play it in another program` : reason;
}
