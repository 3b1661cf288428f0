import { call, get, path, screenOf, useLoad, whyEmpty, withQuery } from "./api.js";
import {
  Action,
  Badge,
  Facts,
  Find,
  html,
  Loaded,
  meaning,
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
import { Redrive, REDRIVE_STATES } from "./redrive.js";
import { useState } from "./vendor/hooks.js";

const DISABLED_BECAUSE = {
  operator: "An operator disabled it.",
  tenant: "Its tenant disabled it.",
  gone: "It answered 410 Gone.",
  failing: "It did nothing but fail for five days.",
};

const STATUSES = { "": "Any status", active: "Active", disabled: "Disabled" };
const HEALTHS = { "": "Any health", ok: "OK", failing: "Failing", held: "Held" };

const SourceLink = ({ of: { run, key, version, reminder }, id }) =>
  run
    ? html`<a href=${path`#/runs/${run}/${id}`}>${key ? `${key} v${version}` : run}</a>`
    : html`<a href=${path`#/reminders/${reminder}`}>Reminder ${reminder}</a>`;

export function Subscribers({ query: { status, health, topic, cursor } }) {
  const query = { status, health, topic, cursor };
  const page = useLoad(
    JSON.stringify(query),
    () => screenOf("/subscribers", query, 50),
    () => 0,
  );
  const link = (change) => withQuery("#/subscribers", { status, health, topic, ...change });
  const empty = status || health || topic ? "There is no such subscriber." : "There are no subscribers yet.";
  return html`
    <div class="heading"><${Title}>Subscribers<//><${Find} label="Subscriber id" link=${(id) => path`#/subscribers/${id}`} /></div>
    <div class="heading">
      <${Tabs} label="Status" choices=${STATUSES} chosen=${status} link=${(status) => link({ status })} />
      <${Tabs} label="Health" choices=${HEALTHS} chosen=${health} link=${(health) => link({ health })} />
      <${Find} label="Topic" region="Filter" value=${topic} link=${(topic) => link({ topic })} />
    </div>
    <${Loaded} of=${page}>${(page) => html`
      <${Table} items=${page.items} empty=${whyEmpty(page, empty)} columns=${{
        Subscriber: (one) => html`<${SubscriberLink} id=${one.id} />`,
        Status: (one) => html`<${Badge} state=${one.status} />`,
        Health: (one) => html`<${Badge} state=${one.health} />`,
        Topics: (one) => one.topics.join(", "),
        URL: (one) => one.url,
      }} />
      <${Pager} page=${page} at="#/subscribers" query=${query} />`}<//>
  `;
}

function RedriveSubscriber({ id, disabled }) {
  const [since, setSince] = useState("");
  const post = (body) => call("POST", path`/subscribers/${id}/redrive`, { since: since || null, timezone: ZONE, ...body });
  async function redrive(states) {
    await post({ states });
    return html`<p>It is under way. The attempts will show on this page.</p>`;
  }
  return html`<${Redrive} title="Redrive what ${id} missed" disabled=${disabled} initial=${["failed", "pending", "skipped"]}
    name="since ${since}" count=${async () => (await post({ states: REDRIVE_STATES, dry_run: true })).counts} act=${redrive}>
    <label>Due since (${ZONE}), or blank for all <input type="datetime-local" defaultValue=${since} onChange=${(event) => setSince(event.target.value)} /></label>
  <//>`;
}

function Outstanding({ id, query }) {
  const page = useLoad(
    String(query.owed),
    () => screenOf(path`/subscribers/${id}/deliveries`, { cursor: query.owed }, 10),
    () => 5000,
  );
  return html`<${Loaded} of=${page}>${(page) => html`
    <${Table} items=${page.items} empty=${whyEmpty(page, "Nothing has failed or is waiting.")} columns=${{
      For: (one) => html`<${SourceLink} of=${one} id=${id} />`,
      Due: (one) => html`<${Time} at=${one.due_at} />`,
      State: (one) => html`<${Badge} state=${one.state} />`,
      Reason: why,
      Attempts: (one) => one.attempts,
      "Next attempt": (one) => html`<${NextAttempt} of=${one} />`,
    }} />
    <${Pager} page=${page} at=${path`#/subscribers/${id}`} query=${query} cursor="owed" label="Pages of deliveries" />`}<//>`;
}

function Actions({ subscriber: { id, status } }) {
  const post = (action, body) => call("POST", path`/subscribers/${id}/${action}`, body);
  const active = status === "active";
  const toggle = active ? "Disable" : "Enable";
  async function rotate(form) {
    const { secret, previous_expires_at: until } = await post("rotate-secret", {
      overlap_seconds: Number(form.get("overlap")),
    });
    return html`<p>Give the receiver this secret.</p><pre>${secret}</pre>
      <p>${until ? html`The old one signs too until <${Time} at=${until} />.` : "The old one no longer signs."}</p>`;
  }
  return html`<div class="actions">
    <${RedriveSubscriber} id=${id} disabled=${!active} />
    <${Action} label="Rotate secret" title="Rotate the secret of ${id}" act=${rotate}>
      <label class="choice"><input type="radio" name="overlap" value="86400" defaultChecked /> Sign with both for 24 hours</label>
      <label class="choice"><input type="radio" name="overlap" value="0" /> Stop using every old one now, as one has leaked</label>
    <//>
    <${Action} label=${toggle} title="${toggle} ${id}" danger=${active} act=${async () => void (await post(toggle.toLowerCase()))}>
      <p>${active ? "It is sent nothing until it is enabled. What it misses can be redriven." : "It gets new events again. Redrive to send what it missed."}</p>
    <//>
  </div>`;
}

export function Subscriber({ ids: [id], query: { cursor, owed } }) {
  const loaded = useLoad(id, () => get(path`/subscribers/${id}`));
  const attempts = useLoad(
    String(cursor),
    () => screenOf(path`/subscribers/${id}/attempts`, { cursor }, 25),
    () => 5000,
  );
  const found = loaded.data;
  return html`
    <div class="heading">
      <${Title} text=${id}>${id} ${found && html`<${Badge} state=${found.status} />`}<//>
      ${found && html`<${Actions} subscriber=${found} />`}
    </div>
    <${Loaded} of=${loaded}>${(one) => html`
      ${one.disabled_reason && html`<p class="notice bad">${DISABLED_BECAUSE[one.disabled_reason]} Enable it, and then redrive what it missed.</p>`}
      <section><${Facts} of=${{
        URL: one.url,
        Topics: one.topics.join(", ") || "none",
        Keys: one.keys?.join(", ") ?? "all",
        "Event types": one.event_types?.join(", ") ?? "all",
        Headers: Object.keys(one.headers).join(", "),
        "Rate limit": one.rate_limit ? `${one.rate_limit} a second` : "none",
        Health: html`<${Badge} state=${one.health} />`,
        "Held until": one.held_until && html`<${Time} at=${one.held_until} />`,
        "Failing since": one.failing_since && html`<${Time} at=${one.failing_since} />`,
        Created: html`<${Time} at=${one.created_at} />`,
      }} /></section>
      <section><h2>Outstanding deliveries</h2><${Outstanding} id=${id} query=${{ cursor, owed }} /></section>
      <section>
        <div class="heading"><h2>Attempts</h2><a href=${path`#/reminders?subscriber=${id}`}>Its reminders</a></div>
        <${Loaded} of=${attempts}>${(page) => html`
          <${Table} items=${page.items} empty=${whyEmpty(page, "Nothing has been sent to it yet.")} columns=${{
            At: (one) => html`<${Time} at=${one.at} />`,
            For: (one) => html`<${SourceLink} of=${one} id=${id} />`,
            Attempt: (one) => one.attempt,
            Outcome: (one) =>
              html`<${Badge} state=${one.kind === "retry" ? "pending" : one.kind} label=${one.kind === "retry" ? "retried" : one.kind} />`,
            Reason: (one) => meaning(one.reason),
            Reply: (one) => one.error ?? one.excerpt,
          }} />
          <${Pager} page=${page} at=${path`#/subscribers/${id}`} query=${{ cursor, owed }} />`}<//>
      </section>`}<//>
  `;
}
