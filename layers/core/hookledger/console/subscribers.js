import { call, get, path, screenOf, useLoad } from "./api.js";
import {
  Action,
  Badge,
  Facts,
  Find,
  html,
  Loaded,
  localInput,
  meaning,
  Pager,
  SubscriberLink,
  Table,
  REDRIVABLE_SKIPS_LABEL,
  Time,
  Title,
  ZONE,
} from "./parts.js";

const DISABLED_BECAUSE = {
  operator: "An operator disabled it.",
  gone: "It answered 410 Gone.",
  failing: "It did nothing but fail for five days.",
};

export function Subscribers({ query: { cursor } }) {
  const page = useLoad(
    String(cursor),
    () => screenOf("/subscribers", { cursor }, 50),
    () => 0,
  );
  return html`
    <div class="heading"><${Title}>Subscribers<//><${Find} label="Subscriber id" link=${(id) => path`#/subscribers/${id}`} /></div>
    <${Loaded} of=${page}>${(page) => html`
      <${Table} items=${page.items} empty="There are no subscribers yet." columns=${{
        Subscriber: (one) => html`<${SubscriberLink} id=${one.id} />`,
        Status: (one) => html`<${Badge} state=${one.status} />`,
        Topics: (one) => one.topics.join(", "),
        URL: (one) => one.url,
      }} />
      <${Pager} page=${page} at="#/subscribers" query=${{ cursor }} />`}<//>
  `;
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
  async function redrive(form) {
    await post("redrive", { since: form.get("since"), timezone: ZONE, states: form.getAll("state") });
    return html`<p>It is under way. The attempts will show on this page.</p>`;
  }
  return html`<div class="actions">
    <${Action} label="Redrive" title="Redrive what ${id} missed" disabled=${!active} act=${redrive}>
      <label>Due since (${ZONE}) <input type="datetime-local" name="since" required defaultValue=${localInput(new Date(Date.now() - 86_400_000))} /></label>
      <label class="choice"><input type="checkbox" name="state" value="failed" defaultChecked /> Failed</label>
      <label class="choice"><input type="checkbox" name="state" value="skipped" defaultChecked /> ${REDRIVABLE_SKIPS_LABEL}</label>
      <label class="choice"><input type="checkbox" name="state" value="unknown" /> Unknown, which may send a duplicate</label>
    <//>
    <${Action} label="Rotate secret" title="Rotate the secret of ${id}" act=${rotate}>
      <label class="choice"><input type="radio" name="overlap" value="86400" defaultChecked /> Sign with both for 24 hours</label>
      <label class="choice"><input type="radio" name="overlap" value="0" /> Stop using every old one now, as one has leaked</label>
    <//>
    <${Action} label=${toggle} title="${toggle} ${id}" danger=${active} act=${async () => void (await post(toggle.toLowerCase()))}>
      <p>${active ? "It is sent nothing until it is enabled. What it misses can be redriven." : "It gets new events again. Redrive to send what it missed."}</p>
    <//>
  </div>`;
}

export function Subscriber({ ids: [id], query: { cursor } }) {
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
        "Failing since": one.failing_since && html`<${Time} at=${one.failing_since} />`,
        Created: html`<${Time} at=${one.created_at} />`,
      }} /></section>
      <section>
        <div class="heading"><h2>Attempts</h2><a href=${path`#/reminders?subscriber=${id}`}>Its reminders</a></div>
        <${Loaded} of=${attempts}>${(page) => html`
          <${Table} items=${page.items} empty="Nothing has been sent to it yet." columns=${{
            At: (one) => html`<${Time} at=${one.at} />`,
            For: (one) =>
              one.run
                ? html`<a href=${path`#/runs/${one.run}/${id}`}>${one.key ? `${one.key} v${one.version}` : one.run}</a>`
                : html`<a href=${path`#/reminders/${one.reminder}`}>Reminder ${one.reminder}</a>`,
            Attempt: (one) => one.attempt,
            Outcome: (one) =>
              html`<${Badge} state=${one.kind === "retry" ? "pending" : one.kind} label=${one.kind === "retry" ? "retried" : one.kind} />`,
            Reason: (one) => meaning(one.reason),
            Reply: (one) => one.error ?? one.excerpt,
          }} />
          <${Pager} page=${page} at=${path`#/subscribers/${id}`} query=${{ cursor }} />`}<//>
      </section>`}<//>
  `;
}
