// Numbers and times as text.
import { html } from "./html.js";

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const number = (count) => count.toLocaleString();
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const deliveries = (count) => counted(count, "delivery", "deliveries");

const times = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  timeZoneName: "short",
});
export const timeText = (at) => times.format(new Date(at));
export const Time = ({ at }) => html`<time datetime=${at} title=${at}>${timeText(at)}</time>`;
/** Nothing if there is no such time, so that `Facts` leaves it out. */
export const time = (at) => at && html`<${Time} at=${at} />`;

/** For a time within a day from now. */
export function clock(at) {
  const weekday = new Date(at).getDay() === new Date().getDay() ? undefined : "short";
  return new Date(at).toLocaleTimeString(undefined, { weekday, hour: "numeric", minute: "2-digit" });
}

export function span(seconds) {
  const [size, unit] = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return counted(Math.max(0, Math.floor(seconds / size)), unit);
}

/** The value of a datetime-local input for this instant. Swedish writes dates as that input does. */
export const localInput = (at, timeZone) =>
  new Date(at).toLocaleString("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" }).replace(" ", "T");

/** The instant that a datetime-local input means, if it has a value. */
export const instant = (local) => (Date.parse(local) ? new Date(local).toISOString() : undefined);

export function duration(ms) {
  const [size, unit] = [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
  ].find(([size]) => ms >= size) ?? [1, "ms"];
  return `${(ms / size).toLocaleString(undefined, { maximumFractionDigits: size > 1 ? 1 : 0 })}\u00a0${unit}`;
}

/** A chat or an e-mail can put quotes and invisible characters round what is copied from it. */
export const unquoted = (text) => text.replace(/^[\s"'`\p{Pi}\p{Pf}\p{Cf}„]+|[\s"'`\p{Pi}\p{Pf}\p{Cf}]+$/gu, "");
