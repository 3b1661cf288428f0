import { get, path, useLoad, withQuery } from "../parts/api.js";
import { meaning, Outcomes } from "../parts/deliveries.js";
import { addressFact, addressOf, CertificateExpiry, destinationFacts } from "../parts/destinations.js";
import { time } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Replays, SendHistory } from "../parts/jobs.js";
import { Badge, Facts, Notice, Title } from "../parts/layout.js";
import { Chips, Find, List, Tabs } from "../parts/lists.js";
import { Back } from "../parts/navigation.js";
import { HeldKeys } from "../parts/order.js";
import { Polling } from "../parts/polling.js";
import { RedriveSubscriber } from "../parts/redrive.js";
import { SendTest } from "../parts/sending.js";
import { may, operatorMay } from "../parts/site.js";
import { Statistics } from "../parts/statistics.js";
import {
  Attempts,
  DisableOrEnable,
  isFailing,
  legacyFacts,
  Outstanding,
  Secret,
  useLastFailure,
} from "../parts/subscriber.js";
import { Describe, metadataLines } from "./describing.js";
import { ChangeDestination } from "./destination.js";
import { LoadedOrErased } from "./erasures.js";
import { EVENT_FIELDS } from "./jobs.js";
import {
  addressedRun,
  deliveryAddress,
  jobAddress,
  sourceLink,
  subscriberAddress,
  subscriberLink,
  tenantField,
  tenantLink,
} from "./links.js";

const DISABLED_BECAUSE = {
  operator: "An operator disabled it.",
  tenant: "Its tenant disabled it.",
  gone: "It answered 410 Gone.",
  failing: "It did nothing but fail for five days.",
};
const STATUSES = { "": "Any status", active: "Active", disabled: "Disabled" };
const HEALTHS = { "": "Any health", ok: "OK", failing: "Failing", held: "Held" };

// The held come first, as the API must read past them to find those that are failing.
export const IN_TROUBLE = [{ health: "held" }, { health: "failing" }];
export const TROUBLE_FIRST = [...IN_TROUBLE, { health: "ok" }];

export const SUBSCRIBER_COLUMNS = {
  Subscriber: (one) =>
    html`<span>${subscriberLink(one.id)}${one.description && html`<small class="quiet brief">${one.description}</small>`}</span>`,
  Tenant: (one) => tenantLink(one.tenant),
  State: (one) =>
    html`<span><${Badge} state=${one.health} />${one.status === "disabled" && html` <${Badge} state="disabled" />`}</span>`,
  "Failing since": (one) => time(one.failing_since),
  Topics: (one) => one.topics.join(", "),
  Destination: addressOf,
};

export function Subscribers({ query }) {
  const { status, health, topic, tenant } = query;
  const filters = { status, health, topic, tenant };
  const link = (change) => withQuery("#/subscribers", { ...filters, ...change });
  return html`
    <div class="heading"><${Title}>Subscribers<//><${Find} fields=${{ id: { label: "Subscriber id" } }} required link=${({ id }) => subscriberAddress(id)} /></div>
    <${List} label="Subscribers" route="/subscribers" filters=${filters} order=${health ? undefined : TROUBLE_FIRST}
      size=${50} at="#/subscribers" query=${query} columns=${SUBSCRIBER_COLUMNS}
      empty=${Object.values(filters).some(Boolean) ? "No subscriber passes these filters." : "There are no subscribers yet."}>
      <${Tabs} label="Status" choices=${STATUSES} chosen=${status} link=${(status) => link({ status })} />
      <${Tabs} label="Health" choices=${HEALTHS} chosen=${health} link=${(health) => link({ health })} />
      <${Find} fields=${{ topic: { label: "Topic" }, ...tenantField() }} values=${filters} verb="Filter" link=${link} />
      <${Chips} of=${{ topic, tenant }} link=${link} />
    <//>
  `;
}

function Trouble({ of }) {
  const failure = useLastFailure(of);
  const cause = failure && ` The last failure: ${meaning(failure.reason, of)}.`;
  if (!of.disabled_reason) return isFailing(of) && html`<${Notice} bad>It is failing.${cause}<//>`;
  return html`<${Notice} bad>${DISABLED_BECAUSE[of.disabled_reason]}${cause}${may("operate") && " Enable it, and then redrive what it missed."}<//>`;
}

export function Subscriber({ ids: [id], query }) {
  const loaded = useLoad(id, () => get(path`/subscribers/${id}`), 5000);
  const its = (list) => html`<a href=${withQuery(`#/${list}`, { subscriber: id })}>Its ${list}</a>`;
  const list = { of: loaded.data, query, at: subscriberAddress(id), source: (one) => sourceLink(one, id) };
  return html`
    <${Back} to="#/subscribers">Subscribers<//>
    <div class="heading">
      <${Title} text=${id}>${id} ${loaded.data && html`<${Badge} state=${loaded.data.status} />`}<//>
      ${
        loaded.data &&
        html`<div class="actions">
          <${RedriveSubscriber} of=${loaded} label="Redrive" title="Redrive what ${id} missed" />
          <${SendHistory} of=${loaded} title="Send ${id} its history" fields=${EVENT_FIELDS} link=${jobAddress} />
          <${SendTest} of=${loaded} link=${addressedRun} />
          <${Describe} of=${loaded} />
          <${ChangeDestination} of=${loaded} />
          <${DisableOrEnable} of=${loaded} name=${id} ifDisabled="It is sent nothing until it is enabled. What it misses can be redriven."
            ifEnabled="It gets new events again. Redrive to send what it missed." />
        </div>`
      }
    </div>
    <${LoadedOrErased} of=${loaded} kind="subscriber" id=${id}>${(one) => html`
      <${Trouble} of=${one} />
      <${CertificateExpiry} of=${one} />
      <${Replays} subscriber=${id} />
      <${HeldKeys} subscriber=${one} link=${(run) => deliveryAddress(run, id)} />
      <section><${Facts} of=${{
        Description: one.description,
        ...addressFact(one),
        ...destinationFacts(one),
        Tenant: tenantLink(one.tenant),
        Topics: (one.topics.join(", ") || "none") + (one.all_topics ? ", and any that its tenant is given" : ""),
        Keys: one.keys?.join(", ") ?? "all",
        "Event types": one.event_types?.join(", ") ?? "all",
        Headers: Object.keys(one.headers).join(", "),
        ...legacyFacts(one),
        "Rate limit": one.rate_limit ? `${one.rate_limit} a second` : "none",
        Order: one.ordered ? "each key's versions in order" : "any",
        Health: html`<${Badge} state=${one.health} /> ${meaning(one.held_for)}`,
        "Held until": time(one.held_until),
        "Failing since": time(one.failing_since),
        "Disabled since": time(one.disabled_at),
        Created: time(one.created_at),
        Metadata: metadataLines(one),
      }} /></section>
      <div class="pair">
        <section><h2>Recent outcomes</h2><${Outcomes} subscriber=${id} /></section>
        <${Secret} of=${one}><p class="quiet">Showing it is recorded in the audit log.</p><//>
      </div>
      <${Polling} of=${one} />
      <${Outstanding} label="Outstanding deliveries" ...${list} columns=${{ Attempts: (one) => one.attempts }} />
      <${Statistics} whose=${{ subscriber: id }} at=${list.at} query=${query} />
      <${Attempts} label="Attempts" ...${list}><span class="links"><a href=${withQuery("#/attempts", { subscriber: id })}>Search them</a>${operatorMay("read") && its("runs")}${its("reminders")}</span><//>`}<//>
  `;
}
