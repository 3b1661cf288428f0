// Recurring reminders: their rule in words, their occurrences, and the form that makes a reminder.
import { Action, Confirm } from "../parts/action.js";
import { call, getIfFound, path, withQuery } from "../parts/api.js";
import { State, why } from "../parts/deliveries.js";
import { counted, localInput, time, ZONE } from "../parts/format.js";
import { html, useState } from "../parts/html.js";
import { Notice } from "../parts/layout.js";
import { List } from "../parts/lists.js";
import { operatorMay } from "../parts/site.js";
import { reminderAddress } from "./links.js";

const UNITS = ["day", "week", "month", "year", "hour", "minute"];

export const inZone = (at, zone) => `${localInput(at, zone).replace("T", " ")}, ${zone}`;

export function rule({ repeat, timezone }) {
  if (!repeat) return null;
  const { every, unit, cron, count, until } = repeat;
  const parts = [
    cron ? `Cron ${cron}` : `Every ${every === 1 ? unit : counted(every, unit)}`,
    count && counted(count, "time"),
    until && `until ${inZone(until, timezone ?? ZONE)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

export const Upcoming = ({ of: { upcoming, issued, timezone } }) =>
  upcoming.length > 0 &&
  html`<section aria-label="Upcoming"><h2>Upcoming</h2>
    <ol start=${issued + 1}>${upcoming.map((at) => html`<li key=${at}>${timezone ? inZone(at, timezone) : time(at)}</li>`)}</ol>
  </section>`;

export function Occurrences({ of: { id, issued }, query }) {
  const address = (one) => withQuery(reminderAddress(id, one.occurrence), { webhook: one.webhook_id });
  const columns = {
    Occurrence: (one) => html`<a href=${address(one)}>#${one.occurrence}</a>`,
    [`Due (${ZONE})`]: (one) => time(one.due_at),
    State: (one) => html`<${State} of=${one} />`,
    Why: why,
    Attempts: (one) => one.attempts,
  };
  return html`<${List} label="Occurrences" route=${path`/reminders/${id}/occurrences`} filters=${{ newest_first: true }}
    version=${issued} at=${reminderAddress(id)} query=${query} columns=${columns} empty="None is due yet, or still kept.">
    <h2>Occurrences</h2>
  <//>`;
}

function isJson(text) {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

function NewForm() {
  const [repeats, setRepeats] = useState("");
  const [data, setData] = useState("{}");
  async function put(form) {
    const text = (name) => form.get(name)?.trim() || undefined;
    const number = (name) => text(name) && Number(text(name));
    const [id, route] = [text("id"), path`/reminders/${text("id")}`];
    if (await getIfFound(route))
      return html`<${Notice} bad>Nothing was made, as <a href=${reminderAddress(id)}>a reminder has this id</a> already.<//>`;
    const repeat = repeats && {
      every: number("every"),
      unit: text("unit"),
      cron: text("cron"),
      count: number("count"),
      until: text("until"),
    };
    const fields = {
      subscriber: text("subscriber"),
      type: text("type"),
      due_at: text("due_at"),
      timezone: text("timezone"),
      repeat: repeat || null,
    };
    // The data goes in as it was typed, as JavaScript would round a large number.
    await call("PUT", route, `${JSON.stringify(fields).slice(0, -1)},"data":${data}}`);
    location.hash = reminderAddress(id);
  }
  return html`<${Confirm} verb="Create" act=${put} notYet=${!isJson(data) && "The data is not JSON."}>
    <label>Id<input name="id" required pattern=".*\\S.*" autocapitalize="off" /></label>
    <label>Subscriber<input name="subscriber" required autocapitalize="off" /></label>
    <label>Type<input name="type" required autocapitalize="off" placeholder="renewal.due" /></label>
    <label>Data<textarea rows="3" defaultValue=${data} onInput=${(event) => setData(event.target.value)} /></label>
    <label>${repeats ? "First time" : "Time"}<input name="due_at" type="datetime-local" required /></label>
    <label>Zone<input name="timezone" required defaultValue=${ZONE} autocapitalize="off" /></label>
    <label>Repeat<select onChange=${(event) => setRepeats(event.target.value)}>
      <option value="">Never</option>
      <option value="interval">At an interval</option>
      <option value="cron">By a cron expression</option>
    </select></label>
    ${
      repeats === "interval" &&
      html`<label>Every<input name="every" type="number" min="1" defaultValue="1" required /></label>
        <label>Unit<select name="unit">${UNITS.map((unit) => html`<option key=${unit}>${unit}</option>`)}</select></label>`
    }
    ${repeats === "cron" && html`<label>Cron expression<input name="cron" required placeholder="0 9 * * 1-5" /></label>`}
    ${
      repeats &&
      html`<label>How many times, if it ends<input name="count" type="number" min="1" /></label>
        <label>Until, if it ends<input name="until" type="datetime-local" /></label>`
    }
  <//>`;
}

export const NewReminder = () => html`
  <${Action} label="New reminder" title="Create a reminder" offered=${operatorMay("publish")}><${NewForm} /><//>
`;
