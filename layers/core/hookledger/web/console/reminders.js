import { Action, Confirm } from "../parts/action.js";
import { call, path, withQuery } from "../parts/api.js";
import { Body, History, nextAttempt, State, why } from "../parts/deliveries.js";
import { counted, localInput, time, ZONE } from "../parts/format.js";
import { html, useEffect, useState } from "../parts/html.js";
import { Choice, Facts, Loaded, Notice, Title } from "../parts/layout.js";
import { Chips, Find, List, Tabs } from "../parts/lists.js";
import { Back } from "../parts/navigation.js";
import { RedriveOne, unlessDeleted, useReminder } from "../parts/sending.js";
import { operatorMay } from "../parts/site.js";
import { reminderAddress, reminderName, subscriberLink, tenantLink } from "./links.js";
import { inZone, NewReminder, Occurrences, rule, Upcoming } from "./series.js";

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
      <${Find} label="Reminder id" required link=${reminderAddress} />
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
  const [sendsNow, setSendsNow] = useState(false);
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const isUnchanged = due === before && !reminder.cancelled;
  const asks = !isUnchanged && due !== "" && due <= localInput(now, zone);
  const move = async () =>
    ifTooLate(
      await call("POST", path`/reminders/${reminder.id}/move`, { due_at: due, timezone: zone, allow_past: asks }),
    );
  const notYet = isUnchanged
    ? "It is due at that time already. Choose another."
    : asks && !sendsNow && "Choose a later time, or tick the box.";
  return html`<${Confirm} verb=${asks ? "Move and send now" : "Move"} notYet=${notYet} act=${move}>
    <label>New time (${zone})
      <input type="datetime-local" required defaultValue=${before} onInput=${(event) => setDue(event.target.value)} />
    </label>
    ${reminder.repeat && html`<${Notice}>The series begins again at that time, from occurrence 1. ${reminder.repeat.cron ? "Its later times follow the cron expression." : "Its later times are counted from there."} Occurrences that are still being retried are cancelled.<//>`}
    ${asks && html`<${Choice} checked=${sendsNow} onChange=${() => setSendsNow(!sendsNow)}>That time has passed, so send it now<//>`}
    ${reminder.state !== "pending" && html`<${Notice}>It is ${reminder.cancelled ? "cancelled" : reminder.state} now. Moving it sends it anew at that time.<//>`}
    ${!reminder.repeat && reminder.attempts > 0 && html`<${Notice}>It gets a new webhook-id and a new timeline. Its ${counted(reminder.attempts, "attempt")} so far will show only on its subscriber's page.<//>`}
    ${subscriber?.status === "disabled" && html`<${Notice}>Its subscriber is disabled. Unless that changes, it is skipped.<//>`}
  <//>`;
}

function Actions({ of }) {
  const { delivery: reminder, subscriber } = of.data;
  const { id } = reminder;
  const shared = { of, offered: operatorMay("publish"), same: ({ delivery }) => delivery.webhook_id + delivery.state };
  const redrive = html`<${RedriveOne} of=${of} label="Redrive" title="Redrive ${reminderName(id, reminder.occurrence)}" verb="Redrive 1 reminder" />`;
  if (reminder.occurrence) return html`<div class="actions">${redrive}</div>`;
  const what = reminder.repeat ? "series" : "reminder";
  return html`<div class="actions">
    <${Action} label="Move" title="Move ${id}" ...${shared} unless=${(now) => (now.source.erasure ? "Its payload was erased." : unlessDeleted(now))}>
      <${MoveForm} reminder=${reminder} subscriber=${subscriber} />
    <//>
    ${!reminder.repeat && redrive}
    <${Action} label="Cancel ${what}" title="Cancel ${id}" verb="Cancel 1 ${what}" look="danger" ...${shared}
      unless=${({ delivery }) => (delivery.repeat ? delivery.cancelled : delivery.state !== "pending") && `It is ${delivery.cancelled ? "cancelled" : delivery.state} already.`}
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
    <${Loaded} of=${loaded}>${() => html`
      <section><${Facts} of=${{
        [`${one.repeat ? "First due" : "Due"} (${ZONE})`]: time(one.due_at),
        "In its own zone": one.timezone && inZone(one.due_at, one.timezone),
        Repeats: rule(one),
        Subscriber: subscriberLink(one.subscriber),
        Tenant: tenantLink(one.tenant),
        Why: why(one),
        "Next attempt": (one.attempts > 0 || one.waiting_for) && nextAttempt(one),
        Expires: time(one.expires_at),
        Type: one.type,
        Guarantee: one.guarantee.replaceAll("_", " "),
        "webhook-id": !one.repeat && html`<code>${one.webhook_id}</code>`,
      }} /></section>
      <${Upcoming} of=${one} />
      ${one.repeat ? html`<${Occurrences} of=${one} query=${query} />` : html`<section><h2>Attempts</h2><${History} entries=${one.history} /></section>`}
      <section><h2>Payload</h2><${Body} of=${one} to=${loaded.data} /></section>`}<//>
  `;
}
