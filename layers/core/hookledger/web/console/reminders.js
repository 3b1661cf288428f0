import { Action, Confirm } from "../parts/action.js";
import { call, path, withQuery } from "../parts/api.js";
import { Body, History, nextAttempt, State, why } from "../parts/deliveries.js";
import { addressFact } from "../parts/destinations.js";
import { counted, localInput, time, ZONE } from "../parts/format.js";
import { html, useState } from "../parts/html.js";
import { Facts, Loaded, Notice, Title } from "../parts/layout.js";
import { Chips, Find, List, Tabs } from "../parts/lists.js";
import { Back } from "../parts/navigation.js";
import { RedriveOne, unlessDeleted, useReminder } from "../parts/sending.js";
import { operatorMay } from "../parts/site.js";
import { reminderAddress, reminderName, subscriberLink, tenantField, tenantLink } from "./links.js";
import { NewReminder } from "./new-reminder.js";
import { useOverdue } from "./overdue.js";
import { inZone, Occurrences, rule, Upcoming } from "./series.js";

const TABS = {
  pending: "Upcoming",
  failed: "Failed",
  unknown: "Unknown",
  skipped: "Cancelled or skipped",
  accepted: "Accepted",
};

export const REMINDER_COLUMNS = {
  Reminder: (one) =>
    html`<a href=${withQuery(reminderAddress(one.id, one.occurrence), { webhook: one.occurrence && one.webhook_id })}>${reminderName(one.id, one.occurrence)}</a>`,
  [`Due (${ZONE})`]: (one) => time(one.upcoming[0] ?? one.due_at),
  Repeats: rule,
  Subscriber: (one) => subscriberLink(one.subscriber),
  Tenant: (one) => tenantLink(one.tenant),
  State: (one) => html`<${State} of=${one} />`,
  Why: why,
};

export function Reminders({ query }) {
  const { state = "pending", subscriber, tenant } = query;
  const filters = { state, subscriber, tenant };
  const link = (change) => withQuery("#/reminders", { ...filters, ...change });
  return html`
    <div class="heading"><${Title}>Reminders<//><div class="actions"><${NewReminder} /></div></div>
    <${List} label="Reminders" route="/reminders" filters=${filters} size=${50} at="#/reminders" query=${query}
      columns=${REMINDER_COLUMNS} empty="No ${subscriber || tenant ? "such " : ""}reminder is ${TABS[state]?.toLowerCase()}.">
      <${Tabs} label="State" choices=${TABS} chosen=${state} link=${(state) => link({ state })} />
      <${Find} fields=${{ id: { label: "Reminder id" }, ...tenantField(), subscriber: { label: "Subscriber" } }} values=${filters}
        link=${({ id, ...others }) => (id ? reminderAddress(id) : link(others))} />
      <${Chips} of=${{ subscriber, tenant }} link=${link} />
    <//>
  `;
}

const ifTooLate = (answer) =>
  answer.too_late && html`<${Notice}>Done, but the earlier delivery had been started, so it may have arrived.<//>`;

/** The time is given in the reminder's own zone, if it has one, so that a move does not change that. */
function MoveForm({ reminder, subscriber }) {
  const zone = reminder.timezone ?? ZONE;
  const before = localInput(reminder.upcoming[0] ?? reminder.due_at, zone);
  const [due, setDue] = useState(before);
  const isUnchanged = due === before && !reminder.cancelled;
  const move = (more) => call("POST", path`/reminders/${reminder.id}/move`, { due_at: due, timezone: zone, ...more });
  const count = async () => (await move({ allow_past: true, dry_run: true })).overdue;
  const past = useOverdue(isUnchanged ? "" : due, count);
  const resumes = reminder.repeat && reminder.cancelled;
  const verb = past.sendsNow ? "Move and send now" : resumes ? "Move and resume" : "Move";
  const notYet = isUnchanged
    ? "It is due at that time already. Choose another."
    : past.isOpen && "Choose a later time, or tick the box.";
  return html`<${Confirm} verb=${verb} notYet=${notYet} act=${async () => ifTooLate(await move(await past.agreed()))}>
    <label>New time (${zone})
      <input name="due_at" type="datetime-local" required defaultValue=${before} onInput=${(event) => setDue(event.target.value)} />
    </label>
    ${reminder.repeat && html`<${Notice}>${reminder.repeat.cron ? "The series goes on from the first match of its cron expression from then on." : "That is its next time, and the later ones follow from it."} Occurrences that are due already stay as they are.<//>`}
    ${past.question}
    ${resumes && html`<${Notice}>The series is cancelled now. Moving it resumes it, with all its later times.<//>`}
    ${!reminder.repeat && reminder.state !== "pending" && html`<${Notice}>It is ${reminder.cancelled ? "cancelled" : reminder.state} now. Moving it sends it anew at that time.<//>`}
    ${!reminder.repeat && reminder.attempts > 0 && html`<${Notice}>It gets a new webhook-id and a new timeline. Its ${counted(reminder.attempts, "attempt")} so far will show only on its subscriber's page.<//>`}
    ${subscriber?.status === "disabled" && html`<${Notice}>Its subscriber is disabled. Unless that changes, it is skipped.<//>`}
  <//>`;
}

function unlessMovable(loaded) {
  const { erasure, repeat, cancelled, upcoming } = loaded.source;
  if (erasure) return "Its payload was erased.";
  const hasFinished = repeat && !upcoming.length && !cancelled;
  return unlessDeleted(loaded) || (hasFinished && "The series has finished, so it has no time to move.");
}

function unlessCancellable({ source: { repeat, cancelled, state, upcoming }, isRetrying }) {
  if (cancelled) return "It is cancelled already.";
  if (!repeat) return state !== "pending" && `It is ${state} already.`;
  return !upcoming.length && !isRetrying && "The series has finished, so there is nothing to cancel.";
}

/** A series is the same one while its occurrences fire. */
const identity = ({ source: one }) => (one.repeat ? one.created_at + one.cancelled : one.webhook_id + one.state);

function Actions({ of }) {
  const { delivery: reminder, subscriber } = of.data;
  const { id } = reminder;
  const shared = { of, offered: operatorMay("publish"), same: identity };
  const redrive = html`<${RedriveOne} of=${of} label="Redrive" title="Redrive ${reminderName(id, reminder.occurrence)}" verb="Redrive 1 reminder" />`;
  if (reminder.occurrence) return html`<div class="actions">${redrive}</div>`;
  const what = reminder.repeat ? "series" : "reminder";
  return html`<div class="actions">
    <${Action} label="Move" title="Move ${id}" ...${shared} unless=${unlessMovable}>
      <${MoveForm} reminder=${reminder} subscriber=${subscriber} />
    <//>
    ${!reminder.repeat && redrive}
    <${Action} label="Cancel ${what}" title="Cancel ${id}" verb="Cancel 1 ${what}" look="danger" ...${shared} unless=${unlessCancellable}
      act=${async () => ifTooLate(await call("DELETE", path`/reminders/${id}`))}>
      <p>${reminder.repeat ? "No more occurrences will be sent, retried or redriven." : "It will not be sent."}</p>
    <//>
  </div>`;
}

export function Reminder({ ids: [id, occurrence], query }) {
  const loaded = useReminder(id, occurrence);
  const one = loaded.data?.delivery;
  const name = reminderName(id, occurrence);
  const isReplaced =
    query.webhook && (one ? query.webhook !== one.webhook_id : occurrence && loaded.error?.status === 404);
  return html`
    <${Back} to=${occurrence ? reminderAddress(id) : "#/reminders"}>${occurrence ? id : "Reminders"}<//>
    <div class="heading">
      <${Title} text=${name}>${name} ${one && html`<${State} of=${one} />`}<//>
      ${one && html`<${Actions} of=${loaded} />`}
    </div>
    ${isReplaced && html`<${Notice}>The reminder has been moved or replaced since that attempt. This is how it is now.<//>`}
    ${one?.state === "pending" && one.subscriber_status === "disabled" && html`<${Notice}>Its subscriber is disabled. Unless that changes, it is skipped.<//>`}
    <${Loaded} of=${loaded}>${() => html`
      <section><${Facts} of=${{
        [`${one.repeat ? "First due" : "Due"} (${ZONE})`]: time(one.due_at),
        "In its own zone": one.timezone && inZone(one.due_at, one.timezone),
        Repeats: rule(one),
        Subscriber: subscriberLink(one.subscriber),
        ...addressFact(one),
        Tenant: tenantLink(one.tenant),
        Why: why(one),
        "Next attempt": (one.attempts > 0 || one.waiting_for) && nextAttempt(one),
        Expires: time(one.expires_at),
        Type: one.type,
        Guarantee: one.guarantee.replaceAll("_", " "),
        "webhook-id": !one.repeat && html`<code>${one.webhook_id}</code>`,
        traceparent: one.traceparent && html`<code>${one.traceparent}</code>`,
      }} /></section>
      <${Upcoming} of=${one} />
      ${one.repeat ? html`<${Occurrences} of=${one} query=${query} />` : html`<section><h2>Attempts</h2><${History} to=${one} entries=${one.history} /></section>`}
      <section><h2>Payload</h2><${Body} of=${one} to=${loaded.data} /></section>`}<//>
  `;
}
