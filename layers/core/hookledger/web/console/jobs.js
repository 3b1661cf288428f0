// The jobs that cancel, redrive or replay by a filter.
import { Action } from "../parts/action.js";
import { capital, time } from "../parts/format.js";
import { html } from "../parts/html.js";
import { ABOUT_HISTORY, JobForm, jobNote, JobProgress, StopJob, useJob } from "../parts/jobs.js";
import { Badge, Facts, Loaded, Title } from "../parts/layout.js";
import { List } from "../parts/lists.js";
import { Back } from "../parts/navigation.js";
import { operatorMay } from "../parts/site.js";
import { jobAddress, subscriberLink, tenantLink } from "./links.js";

export const EVENT_FIELDS = {
  topic: "Topic, or blank for any",
  type: "Event type, or blank for any",
  key: "Key, or blank for any",
};
const tenantField = () => operatorMay("read") && { tenant: "Tenant, or blank for any" };

/** `given` has the filters that their forms start with. */
export const CancelEvents = ({ given }) => html`
  <${Action} label="Cancel events" look="danger" wide offered=${operatorMay("operate")}>
    <${JobForm} action="cancel" fields=${{ ...EVENT_FIELDS, ...tenantField() }} given=${given} link=${jobAddress}>
      <p>Each matching event that has anything pending is cancelled for all its subscribers, and can never be redriven. What has arrived cannot be called back.</p>
    <//>
  <//>
`;

export const RedriveEvents = ({ given }) => html`
  <${Action} label="Redrive events" wide sends>
    <${JobForm} action="redrive" fields=${{ ...EVENT_FIELDS, ...tenantField(), subscriber: "Subscriber, or blank for any" }} given=${given} link=${jobAddress}>
      <p>The matching events are sent again to those who have not accepted them, with the same webhook-id.</p>
    <//>
  <//>
`;

const State = ({ of: { state } }) =>
  state === "cancelled" ? html`<${Badge} state="skipped" label="stopped" />` : html`<${Badge} state=${state} />`;

const narrowing = (job) =>
  ["tenant", "subscriber", "topic", "type", "key"]
    .filter((name) => job[name])
    .map((name) => `${name} ${job[name]}`)
    .join(", ");

export const Jobs = ({ query }) => html`
  <div class="heading">
    <${Title}>Jobs<//>
    <div class="actions">
      <${CancelEvents} /><${RedriveEvents} />
      <${Action} label="Send history" title="Send a subscriber its history" wide sends>
        <${JobForm} action="replay" fields=${{ subscriber: "Subscriber", ...EVENT_FIELDS }} link=${jobAddress}><p>${ABOUT_HISTORY}</p><//>
      <//>
    </div>
  </div>
  <${List} label="Jobs" route="/jobs" at="#/jobs" query=${query} everyMs=${({ items }) => (items.some((job) => job.state === "running") ? 2000 : 10_000)}
    empty="There are no jobs yet. A job cancels, redrives or replays all the events that match a filter."
    columns=${{
      Job: (job) =>
        html`<span><a href=${jobAddress(job.id)}>${capital(job.action)}</a><small class="quiet">${narrowing(job) || "all events"}</small></span>`,
      "Published since": (job) => time(job.since),
      State: (job) => html`<${State} of=${job} />`,
      Progress: (job) => html`<${JobProgress} of=${job} />`,
      Started: (job) => time(job.created_at),
    }} />
`;

export function Job({ ids: [id] }) {
  const loaded = useJob(id);
  const job = loaded.data;
  const name = job ? `${capital(job.action)} job` : "Job";
  return html`
    <${Back} to="#/jobs">Jobs<//>
    <div class="heading">
      <${Title} text=${name}>${name} ${job && html`<${State} of=${job} />`}<//>
      ${job && html`<${StopJob} job=${job} />`}
    </div>
    <${Loaded} of=${loaded}>${() => html`
      <section><${JobProgress} of=${job} /><p>${jobNote(job)}</p></section>
      <section><${Facts} of=${{
        "Published since": time(job.since),
        Until: time(job.until),
        Tenant: tenantLink(job.tenant),
        Subscriber: subscriberLink(job.subscriber),
        Topic: job.topic,
        "Event type": job.type,
        Key: job.key,
        States: job.action === "redrive" && job.states?.join(", "),
        "Skipped as": job.action === "redrive" && job.states?.includes("skipped") && job.reasons?.join(", "),
        "Accepted already": job.action === "replay" && (job.include_accepted ? "sent again" : "left out"),
        Started: time(job.created_at),
        Id: html`<code>${job.id}</code>`,
      }} /></section>`}<//>
  `;
}
