// Finding and listing runs.
import { path, screenOf, useLoad, whyEmpty, withQuery } from "./api.js";
import { Badge, Bar, Find, html, Loaded, number, Pager, Table, Tabs, Time, Title } from "./parts.js";

export const runLink = (id) => path`#/runs/${id}`;
export const runName = (run) => `${run.key} v${run.version}`;

export const RunBadges = ({ run }) => html`
  <${Badge} state=${run.state} /> ${["shadow", "cancelled"].map((mark) => run[mark] && html`<${Badge} state="skipped" label=${mark} /> `)}
`;

export const FindRun = ({ value }) => html`
  <${Find} label="Find a run by its key" hint="Key, such as SHP-20481" value=${value}
    link=${(text) => (/^run_[0-9a-f]{24,32}_\d/.test(text) ? runLink(text) : withQuery("#/runs", { key: text }))} />
`;

function Progress({ run: { counts, planned } }) {
  if (!planned) return html`<span class="quiet">Audience not chosen yet</span>`;
  const trouble = ["failed", "unknown"]
    .filter((state) => counts[state])
    .map((state) => `, ${number(counts[state])} ${state}`);
  return html`<div class="progress"><${Bar} counts=${counts} /><small>${number(counts.accepted)} of ${number(counts.total)} accepted${trouble}</small></div>`;
}

export const RunTable = ({ runs, empty }) => html`
  <${Table} items=${runs} empty=${empty} columns=${{
    Event: (run) => html`<a href=${runLink(run.id)}>${runName(run)}</a>`,
    Topic: (run) => run.topic,
    State: (run) => html`<span><${RunBadges} run=${run} /></span>`,
    Deliveries: (run) => html`<${Progress} run=${run} />`,
    Due: (run) => html`<${Time} at=${run.due_at} />`,
  }} />
`;

export function Runs({ query: { key, topic, state, cursor } }) {
  const query = { key, topic, state, cursor };
  const page = useLoad(JSON.stringify(query), () => screenOf("/runs", query, 20));
  const choices = { "": "All", running: "Running", scheduled: "Scheduled", finished: "Finished" };
  const empty = key ? `No such run has the key “${key}”. A key must match exactly.` : "There is no such run.";
  return html`
    <div class="heading"><${Title}>Runs<//><${FindRun} value=${key} /></div>
    <${Tabs} label="State" choices=${choices} chosen=${state} link=${(state) => withQuery("#/runs", { key, topic, state })} />
    <${Loaded} of=${page}>${(page) => html`<${RunTable} runs=${page.items} empty=${whyEmpty(page, empty)} /><${Pager} page=${page} at="#/runs" query=${query} />`}<//>
  `;
}
