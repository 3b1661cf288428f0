// What the views are made of. Values reach the page only as text nodes and attributes.
import { changed, path, withQuery } from "./api.js";
import { REDRIVABLE_SKIPS } from "./rules.js"; // not a file: handlers/api/console.py makes it from the model
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);
export const STATES = ["accepted", "pending", "failed", "unknown", "skipped"];
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const MEANINGS = {
  dns: "The name did not resolve",
  connect: "No connection could be made",
  tls: "The certificate or handshake was bad",
  timeout: "No reply in time",
  broken_reply: "The connection broke, or the reply was not HTTP",
  forbidden_address: "The URL leads to a private address",
  invalid_url: "The URL is not valid",
  interrupted: "The worker died during the attempt",
  http_410: "The receiver says it is gone (410)",
  http_429: "The receiver asked to slow down (429)",
  disabled: "The subscriber was disabled",
  deleted: "The subscriber was deleted",
  cancelled: "Cancelled before it was accepted",
  unsubscribed: "The subscriber had stopped following it",
  expired: "Expired before it was accepted",
  superseded: "A newer version was accepted",
  cohort: "Outside the run's cohort",
  shadow: "A shadow run sends nothing",
  retry_after: "The receiver asked for a pause",
  outage: "The receiver seems to be down",
  rate_limit: "In line for the subscriber's rate limit",
};
export const meaning = (reason) => MEANINGS[reason] ?? reason?.replace("http_", "The receiver answered ");
export const number = (count) => count.toLocaleString();
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const deliveries = (count) => counted(count, "delivery", "deliveries");
/** A redrive brings a retry forward, and passes an outage, but no other wait. */
const canBeHurried = ({ waiting_for, attempts }) => (waiting_for ? waiting_for === "outage" : attempts > 0);
export const isRedrivable = (one) =>
  one.state === "pending"
    ? canBeHurried(one)
    : ["failed", "unknown"].includes(one.state) || (one.state === "skipped" && REDRIVABLE_SKIPS.includes(one.reason));
/** For a delivery or a reminder: what it waits for, or else its last failure. */
export const why = (one) => meaning(one.waiting_for ?? one.reason);
export const REDRIVABLE_SKIPS_LABEL = `Skipped as ${REDRIVABLE_SKIPS.slice(0, -1).join(", ")} or ${REDRIVABLE_SKIPS.at(-1)}`;

const numeric = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
const times = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  ...numeric,
  timeZoneName: "short",
});
export const Time = ({ at }) => at && html`<time datetime=${at} title=${at}>${times.format(new Date(at))}</time>`;

export function NextAttempt({ of: { state, waiting_for, next_attempt_at: at } }) {
  if (state !== "pending") return null;
  if (!at) return "When its turn comes, which a slow or throttling host can delay";
  return html`<span>${waiting_for === "outage" && "On recovery, or by "}<${Time} at=${at} /></span>`;
}

export function span(seconds) {
  const [size, unit] = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return counted(Math.max(0, Math.floor(seconds / size)), unit);
}

/** The value of a datetime-local input for this instant. */
export const localInput = (date) => new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

export const Badge = ({ state, label = state }) => html`<span class="badge ${state}">${label}</span>`;
export const SubscriberLink = ({ id }) => html`<a href=${path`#/subscribers/${id}`}>${id}</a>`;

export function Title({ children, text = children }) {
  useEffect(() => void (document.title = `${text} · hookledger`), [text]);
  return html`<h1>${children}</h1>`;
}

export function Loaded({ of: { data, error }, children: show }) {
  const missing = error?.status === 404;
  return html`
    ${
      error &&
      html`<p class="notice bad" role="alert">
      ${missing ? "Not found. " : data ? "This may be out of date. " : ""}${error.message}
      ${!missing && html` <button onClick=${changed}>Try again</button>`}
    </p>`
    }
    ${data && !missing ? show(data) : !error && html`<p class="quiet loading" role="status">Loading…</p>`}
  `;
}

export const Facts = ({ of }) => html`
  <dl>${Object.entries(of).map(([name, value]) => (value || value === 0) && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
`;

/** On a phone each row becomes a card, whose cells are labelled from `data-label`. */
export function Table({ items, columns, empty }) {
  if (!items.length) return html`<p class="quiet empty">${empty}</p>`;
  const entries = Object.entries(columns);
  return html`<table>
    <thead><tr>${entries.map(([name]) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${items.map((item) => html`<tr>${entries.map(([name, cell]) => html`<td data-label=${name}>${cell(item)}</td>`)}</tr>`)}</tbody>
  </table>`;
}

/** `cursor` is the name that the address gives this list's cursor, as a view can have two lists. */
export function Pager({ page, at, query, cursor = "cursor", label = "Pages" }) {
  if (!page.next_cursor && !query[cursor]) return null;
  return html`<nav class="pager" aria-label=${label}>
    ${query[cursor] && html`<a href=${withQuery(at, { ...query, [cursor]: null })}>First page</a>`}
    ${page.next_cursor && html`<a href=${withQuery(at, { ...query, [cursor]: page.next_cursor })}>Next page</a>`}
  </nav>`;
}

export const Tabs = ({ label, choices, chosen, link }) => html`
  <nav class="tabs" aria-label=${label}>
    ${Object.entries(choices).map(([value, name]) => html`<a href=${link(value)} aria-current=${value === (chosen ?? "") ? "true" : undefined}>${name}</a>`)}
  </nav>
`;

export function Find({ label, value, hint, link, region }) {
  function find(event) {
    event.preventDefault();
    location.hash = link(new FormData(event.target).get("text").trim());
  }
  return html`<form class="find" role="search" aria-label=${region} onSubmit=${find} key=${value}>
    <input type="search" name="text" aria-label=${label} placeholder=${hint ?? label} defaultValue=${value} autocapitalize="off" />
    <button>Find</button>
  </form>`;
}

export function Bar({ counts }) {
  const present = STATES.filter((state) => counts[state]);
  const label = present.map((state) => `${number(counts[state])} ${state}`).join(", ") || "nobody";
  return html`<div class="bar" role="img" aria-label=${label} title=${label}>
    ${present.map((state) => html`<span class=${state} style=${{ flexGrow: counts[state] }}></span>`)}
  </div>`;
}

export function History({ entries }) {
  if (!entries.length) return html`<p class="quiet empty">No attempt has been made.</p>`;
  const states = { retry: "pending", reopened: "skipped" };
  const heading = ({ kind, attempt, reason, status }) =>
    kind === "reopened"
      ? reason === "cohort"
        ? "Brought into the cohort"
        : "Redriven"
      : `${attempt ? `Attempt ${attempt}` : kind === "skipped" ? "Skipped" : `Still ${kind}`}: ${kind === "accepted" ? `accepted (${status})` : meaning(reason)}`;
  return html`<ol class="timeline">
    ${entries.map(
      (entry) => html`<li class=${states[entry.kind] ?? entry.kind}>
      <strong>${heading(entry)}</strong>
      <div class="quiet"><${Time} at=${entry.at} />${entry.duration_ms !== null && `, took ${number(entry.duration_ms)} ms`}</div>
      ${entry.error && html`<div>${entry.error}</div>`}
      ${entry.excerpt && html`<pre aria-label="The start of the reply">${entry.excerpt}</pre>`}
    </li>`,
    )}
  </ol>`;
}

/**
 * A button that asks first. `act(form)` does the work, and may give something to show afterwards.
 * `verb` labels the confirming button, which is off while `ready` is false.
 */
export function Action({ label, title, verb = label, danger, disabled, ready = true, act, children }) {
  const dialog = useRef();
  const [state, setState] = useState({});
  useLayoutEffect(() => void (state.open && !dialog.current.open && dialog.current.showModal()), [state.open]);
  async function submit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    setState({ open: true, busy: true });
    try {
      const result = await act(form);
      if (result) setState({ open: true, result });
      else dialog.current.close();
      changed();
    } catch (error) {
      setState({ open: true, error });
    }
  }
  const close = html`<button type="button" onClick=${() => dialog.current.close()}>Close</button>`;
  return html`
    <button class=${danger && "danger"} disabled=${disabled} onClick=${() => setState({ open: true })}>${label}</button>
    <dialog ref=${dialog} aria-label=${title} onClose=${() => setState({})}>
      ${
        state.open &&
        html`<form onSubmit=${submit}>
        <h2>${title}</h2>
        ${state.result ? html`<div role="status">${state.result}</div>` : children}
        ${state.error && html`<p class="notice bad" role="alert">${state.error.message}</p>`}
        <div class="actions">
          ${close}
          ${!state.result && html`<button class=${danger ? "primary danger" : "primary"} disabled=${state.busy || !ready}>${verb}</button>`}
        </div>
      </form>`
      }
    </dialog>
  `;
}

export const DuplicateWarning = () =>
  html`<p class="notice">An unknown delivery may have arrived already, so this can send a duplicate.</p>`;
