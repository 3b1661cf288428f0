import { call, get, path, screenOf, useLoad, whyEmpty, withQuery } from "./api.js";
import {
  Action,
  Badge,
  DuplicateWarning,
  Facts,
  Find,
  History,
  html,
  isRedrivable,
  Loaded,
  localInput,
  NextAttempt,
  Pager,
  SubscriberLink,
  Table,
  Tabs,
  Time,
  Title,
  why,
  ZONE,
} from "./parts.js";

const link = (id) => path`#/reminders/${id}`;

export const ReminderTable = ({ reminders, empty }) => html`
  <${Table} items=${reminders} empty=${empty} columns=${{
    Reminder: (one) => html`<a href=${link(one.id)}>${one.id}</a>`,
    [`Due (${ZONE})`]: (one) => html`<${Time} at=${one.due_at} />`,
    Subscriber: (one) => html`<${SubscriberLink} id=${one.subscriber} />`,
    State: (one) => html`<${Badge} state=${one.state} />`,
    Reason: why,
  }} />
`;

export function Reminders({ query: { state = "pending", subscriber, cursor } }) {
  const query = { state, subscriber, cursor };
  const page = useLoad(JSON.stringify(query), () => screenOf("/reminders", query, 50));
  const choices = {
    pending: "Upcoming",
    failed: "Failed",
    unknown: "Unknown",
    skipped: "Skipped",
    accepted: "Accepted",
  };
  return html`
    <div class="heading"><${Title}>Reminders<//><${Find} label="Reminder id" link=${link} /></div>
    <${Tabs} label="State" choices=${choices} chosen=${state} link=${(state) => withQuery("#/reminders", { state, subscriber })} />
    ${subscriber && html`<p>Only for <${SubscriberLink} id=${subscriber} />. <a href=${withQuery("#/reminders", { state })}>Show everyone's</a></p>`}
    <${Loaded} of=${page}>${(page) => html`
      <${ReminderTable} reminders=${page.items} empty=${whyEmpty(page, `No reminder is ${choices[state]?.toLowerCase()}.`)} />
      <${Pager} page=${page} at="#/reminders" query=${query} />`}<//>
  `;
}

function Actions({ reminder }) {
  const { id, state, cancelled } = reminder;
  const ifTooLate = (answer) =>
    answer.too_late &&
    html`<p class="notice">Done, but the earlier delivery had been started, so it may have arrived.</p>`;
  const move = async (form) =>
    ifTooLate(await call("POST", path`/reminders/${id}/move`, { due_at: form.get("due"), timezone: ZONE }));
  const redrive = async () => void (await call("POST", path`/reminders/${id}/redrive`, { states: [state] }));
  return html`<div class="actions">
    <${Action} label="Move" title="Move ${id}" act=${move}>
      <label>New time (${ZONE}) <input type="datetime-local" name="due" required defaultValue=${localInput(new Date(reminder.due_at))} /></label>
      ${state !== "pending" && html`<p class="notice">It is ${cancelled ? "cancelled" : state} now. Moving it sends it anew at that time.</p>`}
    <//>
    <${Action} label="Redrive" title="Redrive ${id}" verb="Redrive 1 reminder" disabled=${!isRedrivable(reminder) || (cancelled && state !== "unknown")} act=${redrive}>
      <p>It is sent now, with the same webhook-id. A Retry-After and a rate limit still apply.</p>
      ${state === "unknown" && html`<${DuplicateWarning} />`}
    <//>
    <${Action} label="Cancel reminder" title="Cancel ${id}" verb="Cancel 1 reminder" danger disabled=${state !== "pending"}
      act=${async () => ifTooLate(await call("DELETE", path`/reminders/${id}`))}>
      <p>It will not be sent.</p>
    <//>
  </div>`;
}

export function Reminder({ ids: [id] }) {
  const isNear = (one) => one.state === "pending" && new Date(one.next_attempt_at) - Date.now() < 15_000;
  const loaded = useLoad(
    id,
    () => get(path`/reminders/${id}`),
    (one) => (isNear(one) ? 1000 : 15_000),
  );
  const found = loaded.data;
  return html`
    <p class="crumb"><a href="#/reminders">← Reminders</a></p>
    <div class="heading">
      <${Title} text=${id}>${id} ${found && html`<${Badge} state=${found.state} />`}<//>
      ${found && html`<${Actions} reminder=${found} />`}
    </div>
    <${Loaded} of=${loaded}>${(one) => html`
      <section><${Facts} of=${{
        [`Due (${ZONE})`]: html`<${Time} at=${one.due_at} />`,
        Subscriber: html`<${SubscriberLink} id=${one.subscriber} />`,
        Why: why(one),
        "Next attempt": (one.attempts > 0 || one.waiting_for) && one.next_attempt_at && html`<${NextAttempt} of=${one} />`,
        Expires: one.expires_at && html`<${Time} at=${one.expires_at} />`,
        Type: one.type,
        Guarantee: one.guarantee.replaceAll("_", " "),
        "webhook-id": html`<code>${one.webhook_id}</code>`,
      }} /></section>
      <section><h2>Attempts</h2><${History} entries=${one.history} /></section>
      <section><h2>What the subscriber is sent</h2>
        ${one.erasure ? html`<p>Its data was erased.</p>` : html`<pre tabindex="0">${one.body}</pre>`}</section>`}<//>
  `;
}
