// Finding and listing runs.
import { withQuery } from "../parts/api.js";
import { Marks } from "../parts/deliveries.js";
import { number, time } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Badge, Title } from "../parts/layout.js";
import { Chips, Find, List, Tabs } from "../parts/lists.js";
import { runAddress, runName, tenantLink } from "./links.js";

export const STATES = ["accepted", "pending", "failed", "unknown", "skipped"];

export const RunBadges = ({ run }) => html`<span>
  <${Badge} state=${run.state} />
  ${["shadow", "cancelled", "broadcast"].map((mark) => run[mark] && html` <${Badge} state="skipped" label=${mark} />`)}
  <${Marks} of=${run} />
</span>`;

export const FindRun = ({ value, filters }) => html`
  <${Find} label="Find a run by its key" hint="Key, such as SHP-20481" value=${value}
    link=${(text) => (/^run_[0-9a-f]{24,32}_\d/.test(text) ? runAddress(text) : withQuery("#/runs", { ...filters, key: text }))} />
`;

export function Bar({ counts }) {
  const present = STATES.filter((state) => counts[state]);
  const label = present.map((state) => `${number(counts[state])} ${state}`).join(", ") || "nobody";
  return html`<div class="bar" role="img" aria-label=${label} title=${label}>
    ${present.map((state) => html`<span class=${state} style=${{ flexGrow: counts[state] }}></span>`)}
  </div>`;
}

function Progress({ run: { counts, planned } }) {
  if (!planned) return html`<span class="quiet">Audience not chosen yet</span>`;
  if (!counts.total) return html`<span class="quiet">Nobody followed it</span>`;
  const trouble = ["failed", "unknown"]
    .filter((state) => counts[state])
    .map((state) => `, ${number(counts[state])} ${state}`);
  return html`<div class="progress">
    <${Bar} counts=${counts} /><small>${number(counts.accepted)} of ${number(counts.total)} accepted${trouble}</small>
  </div>`;
}

export const RUN_COLUMNS = {
  Event: (run) => html`<a href=${runAddress(run.id)}>${runName(run)}</a>`,
  Topic: (run) => run.topic,
  Tenant: (run) => tenantLink(run.tenant),
  State: (run) => html`<${RunBadges} run=${run} />`,
  Deliveries: (run) => html`<${Progress} run=${run} />`,
  Due: (run) => time(run.due_at),
};

function whyNone({ key, topic, tenant, state }) {
  if (state) return `No ${key || topic || tenant ? "such " : ""}run is ${state}.`;
  if (topic || tenant) return "No run passes these filters.";
  return key ? `No run has the key “${key}”. A key must match exactly.` : "No event has been published yet.";
}

export function Runs({ query }) {
  const { key, topic, tenant, state } = query;
  const filters = { key, topic, tenant, state };
  const link = (change) => withQuery("#/runs", { ...filters, ...change });
  const choices = { "": "All", running: "Running", scheduled: "Scheduled", finished: "Finished" };
  return html`
    <${Title}>Runs<//>
    <${List} label="Runs" route="/runs" filters=${filters} size=${20} at="#/runs" query=${query} columns=${RUN_COLUMNS} empty=${whyNone(filters)}>
      <${Tabs} label="State" choices=${choices} chosen=${state} link=${(state) => link({ state })} />
      <${FindRun} value=${key} filters=${{ topic, tenant }} />
      <${Chips} of=${{ key, topic, tenant }} link=${link} />
    <//>
  `;
}
