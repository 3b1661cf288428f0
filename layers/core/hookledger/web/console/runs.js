// Finding and listing runs.
import { withQuery } from "../parts/api.js";
import { Marks } from "../parts/deliveries.js";
import { number, time } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Badge, Title } from "../parts/layout.js";
import { Chips, Find, List, Tabs, TIMES } from "../parts/lists.js";
import { operatorMay } from "../parts/site.js";
import { CancelEvents, RedriveEvents } from "./jobs.js";
import { runAddress, runName, tenantField, tenantLink } from "./links.js";

export const STATES = ["accepted", "pending", "failed", "unknown", "skipped"];

export const RunBadges = ({ run }) => html`<span>
  ${(!run.cancelled || run.state === "finished") && html`<${Badge} state=${run.state} />`}
  ${["shadow", "cancelled", "broadcast"].map((mark) => run[mark] && html` <${Badge} state="skipped" label=${mark} />`)}
  <${Marks} of=${run} />
</span>`;

export function Bar({ counts }) {
  const present = STATES.filter((state) => counts[state]);
  const label = present.map((state) => `${number(counts[state])} ${state}`).join(", ") || "nobody";
  return html`<div class="bar" role="img" aria-label=${label} title=${label}>
    ${present.map((state) => html`<span class=${state} style=${{ flexGrow: counts[state] }}></span>`)}
  </div>`;
}

function Progress({ run: { counts, counts_behind, planned, cancelled } }) {
  if (!planned) return html`<span class="quiet">${cancelled ? "Sent to nobody" : "Audience not chosen yet"}</span>`;
  if (!counts.total) return html`<span class="quiet">Nobody followed it</span>`;
  const trouble = ["failed", "unknown"]
    .filter((state) => counts[state])
    .map((state) => `, ${number(counts[state])} ${state}`);
  return html`<div class="progress">
    <${Bar} counts=${counts} /><small>${counts_behind && "At least "}${number(counts.accepted)} of ${number(counts.total)} accepted${trouble}</small>
  </div>`;
}

export const RUN_COLUMNS = {
  Event: (run) => html`<a href=${runAddress(run.id)}>${runName(run)}</a>`,
  Topic: (run) => html`<span>${run.topic}<small class="quiet">${run.type}</small></span>`,
  Tenant: (run) => tenantLink(run.tenant),
  State: (run) => html`<${RunBadges} run=${run} />`,
  Deliveries: (run) => html`<${Progress} run=${run} />`,
  Due: (run) => time(run.due_at),
};

function whyNone({ key, state, ...others }) {
  const isNarrowed = Object.values(others).some(Boolean);
  if (state) return `No ${key || isNarrowed ? "such " : ""}run is ${state}.`;
  if (isNarrowed) return "No run passes these filters. Each must match exactly.";
  return key ? `No run has the key “${key}”. A key must match exactly.` : "No event has been published yet.";
}

export function Runs({ query }) {
  const { key, topic, type, tenant, subscriber, since, until, state, has_failures } = query;
  const typed = { key, topic, type, tenant, subscriber, since, until };
  const filters = { ...typed, state, has_failures };
  const link = (change) => withQuery("#/runs", { ...filters, ...change });
  const choices = { "": "All", running: "Running", scheduled: "Scheduled", finished: "Finished" };
  const outcomes = { "": "Any outcome", true: "With failures", false: "Without failures" };
  const fields = {
    key: { label: "Key" },
    topic: { label: "Topic" },
    type: { label: "Event type" },
    ...tenantField(),
    ...(operatorMay("read") && { subscriber: { label: "Subscriber" } }),
    ...TIMES,
  };
  const broadcasts = (tenant && operatorMay("read")) || null;
  return html`
    <div class="heading">
      <${Title}>Runs<//>
      <div class="actions"><${CancelEvents} given=${typed} /><${RedriveEvents} given=${typed} /></div>
    </div>
    <${List} label="Runs" route="/runs" filters=${{ ...filters, broadcasts }} size=${20} at="#/runs" query=${query} columns=${RUN_COLUMNS} empty=${whyNone(filters)}>
      <${Tabs} label="State" choices=${choices} chosen=${state} link=${(state) => link({ state })} />
      <${Tabs} label="Failures" choices=${outcomes} chosen=${has_failures} link=${(has_failures) => link({ has_failures })} />
      <${Find} fields=${fields} values=${filters} link=${link} />
      <${Chips} of=${typed} link=${link} />
    <//>
  `;
}
