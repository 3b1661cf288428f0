import { Action } from "../parts/action.js";
import { call, get, screenOf, useLoad } from "../parts/api.js";
import { span } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Loaded, Table, Title } from "../parts/layout.js";
import { whyEmpty } from "../parts/lists.js";
import { operatorMay } from "../parts/site.js";
import { rangeIn, Statistics } from "../parts/statistics.js";
import { Worst } from "./attempts.js";
import { reminderAddress, runAddress, subscriberAddress } from "./links.js";
import { REMINDER_COLUMNS } from "./reminders.js";
import { RUN_COLUMNS } from "./runs.js";
import { IN_TROUBLE, SUBSCRIBER_COLUMNS } from "./subscribers.js";

const TROUBLE_SECONDS = 300; // as the alarms have it

const Card = ({ name, bad, value, children }) => html`
  <div class=${bad ? "card bad" : "card"}><h2>${name}</h2><p class="value">${value}</p><div>${children}</div></div>
`;

function PauseOrResume({ of }) {
  const { paused } = of.data;
  const [label, title, text] = paused
    ? ["Resume", "Resume sending?", "Everything that was held is sent now."]
    : ["Pause", "Pause all sending?", "Nothing is lost, but expiry times run on."];
  return html`<${Action} label=${label} title=${title} of=${of}
    unless=${(now) => now.paused !== paused && `Sending has been ${label.toLowerCase()}d already.`}
    act=${async () => void (await call("POST", `/${label.toLowerCase()}`))}><p>${text}</p><//>`;
}

function overdueAddress({ kind, id, run, occurrence }) {
  if (run) return runAddress(run);
  if (kind === "backlog") return subscriberAddress(id);
  return kind === "reminder" && reminderAddress(id, occurrence);
}

function Health() {
  const loaded = useLoad("status", () => get("/status"), 5000);
  return html`<${Loaded} of=${loaded}>${({
    now,
    paused,
    paused_at,
    queue,
    infrai_bypassed_at,
    last_ticks: ticks,
    oldest_overdue: late,
    external_id,
  }) => {
    const age = (at) => (new Date(now) - new Date(at)) / 1000;
    const ago = (at) => (at ? `${span(age(at))} ago` : "Never");
    const tick = queue === "sqs" ? ticks.backstop : ticks.infrai;
    const link = late && overdueAddress(late);
    return html`<div class="cards">
      <${Card} name="Sending" bad=${paused} value=${paused ? `Paused for ${span(age(paused_at))}` : "On"}>
        <${PauseOrResume} of=${loaded} />
      <//>
      <${Card} name="Last tick" bad=${!tick || age(tick) >= TROUBLE_SECONDS} value=${ago(tick)}>
        <span class="quiet">${queue === "sqs" ? "From EventBridge." : `From Infrai. Backstop: ${ago(ticks.backstop).toLowerCase()}.`}</span>
      <//>
      <${Card} name="Queue" bad=${infrai_bypassed_at} value=${queue === "sqs" || infrai_bypassed_at ? "SQS" : "Infrai"}>
        ${infrai_bypassed_at && html`<span class="quiet">Infrai has delivered nothing for ${span(age(infrai_bypassed_at))}.</span>`}
      <//>
      <${Card} name="Overdue work" bad=${late?.seconds >= TROUBLE_SECONDS} value=${late ? `${span(late.seconds)} late` : "None"}>
        ${link ? html`<a href=${link}>See the oldest</a>` : html`<span class="quiet">Waiting for a retry is not overdue.</span>`}
      <//>
    </div>
    ${external_id && html`<p class="quiet">The AWS role of a subscriber with no tenant must ask for the external ID <code>${external_id}</code>.</p>`}`;
  }}<//>`;
}

function Excerpt({ name, list, filters = {}, order, size, columns, empty }) {
  const screen = useLoad(name, () => screenOf(`/${list}`, filters, size, order), 5000);
  return html`<section>
    <div class="heading"><h2>${name}</h2><a href="#/${list}">All ${list}</a></div>
    <${Loaded} of=${screen}>${(screen) => html`<${Table} items=${screen.items} columns=${columns} empty=${whyEmpty(screen, empty)} />`}<//>
  </section>`;
}

export const Overview = ({ query }) => html`
  <${Title}>Overview<//>
  ${operatorMay("read") && html`<${Health} />`}
  <${Statistics} at="#/" query=${query} />
  <${Worst} range=${rangeIn(query)} at="#/" query=${query} />
  <${Excerpt} name="Subscribers in trouble" list="subscribers" filters=${{ status: "active" }} order=${IN_TROUBLE} size=${5}
    columns=${SUBSCRIBER_COLUMNS} empty="No active subscriber is failing or held." />
  <${Excerpt} name="Recent runs" list="runs" size=${8} columns=${RUN_COLUMNS} empty="No event has been published yet." />
  <${Excerpt} name="Next reminders" list="reminders" filters=${{ state: "pending" }} size=${5} columns=${REMINDER_COLUMNS}
    empty="No reminder is waiting." />
`;
