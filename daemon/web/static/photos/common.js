// Elements, and words for counts and dates.

export const element = (id) => document.getElementById(id);

// Children that are strings become text, so nothing that a user wrote is read as markup.
export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const number = (value) => value.toLocaleString("en");

export const counted = (value) => `${number(value)} ${value === 1 ? "item" : "items"}`;

const MONTHS = "January February March April May June July August September October November December".split(" ");

// Dates are what the camera's clock read, so they never pass through the browser's time zone.
export const monthName = (date) => `${MONTHS[date.slice(5, 7) - 1]} ${date.slice(0, 4)}`;

export const dayAndTime = (date) => `${Number(date.slice(8, 10))} ${monthName(date)}, ${date.slice(11, 16)}`;
