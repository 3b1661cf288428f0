import { Action, Confirm } from "../parts/action.js";
import { call, get, getIfFound, path, useLoad, withQuery } from "../parts/api.js";
import { refusal } from "../parts/errors.js";
import { counted, number, time } from "../parts/format.js";
import { html, useState } from "../parts/html.js";
import { Badge, Choice, Copyable, Facts, Notice, Title } from "../parts/layout.js";
import { Find, List } from "../parts/lists.js";
import { Back } from "../parts/navigation.js";
import { may } from "../parts/site.js";
import { rangeIn, Statistics } from "../parts/statistics.js";
import { Worst } from "./attempts.js";
import { LoadedOrErased } from "./erasures.js";
import { tenantAddress, tenantLink } from "./links.js";
import { TROUBLE_FIRST, SUBSCRIBER_COLUMNS } from "./subscribers.js";

/** A comma separates topics as a new line does, except in a topic that the tenant has already. */
function topicsIn(text, stored) {
  const split = (line) => (stored.includes(line) ? line : line.split(/[,;\t]/).map((one) => one.trim()));
  return [...new Set(text.split("\n").flatMap((line) => split(line.trim())))].filter(Boolean);
}

/** Without a `tenant`, it makes one. */
function TenantForm({ tenant }) {
  const stored = tenant?.topics ?? [];
  const [topics, setTopics] = useState(stored);
  const lost = stored.filter((one) => !topics.includes(one));
  const gained = topics.filter((one) => !stored.includes(one));
  async function save(form) {
    const id = tenant?.id ?? form.get("id").trim();
    if (!tenant && (await getIfFound(path`/tenants/${id}`))) {
      throw refusal("id", html`Nothing was changed, as ${tenantLink(id)} exists already. Choose another id.`);
    }
    const name = form.get("name").trim() || null;
    await call("PUT", path`/tenants/${id}`, { name, topics, max_subscribers: Number(form.get("max_subscribers")) });
    location.hash = tenantAddress(id);
  }
  return html`<${Confirm} verb=${tenant ? "Save" : "Add tenant"} act=${save}>
    ${!tenant && html`<label>Id<input name="id" required pattern=".*[^.\\s].*" autocapitalize="off" /></label>`}
    <label>Name, which its portal shows<input name="name" defaultValue=${tenant?.name ?? ""} /></label>
    <label>Topics that it may subscribe to, with commas or new lines between them
      <textarea name="topics" rows="3" autocapitalize="off" defaultValue=${stored.join("\n")} onInput=${(event) => setTopics(topicsIn(event.target.value, stored))} />
    </label>
    ${topics.length > 0 && html`<p class="chips">${counted(topics.length, "topic")}: ${topics.map((one) => html`<code key=${one}>${one}</code>`)}</p>`}
    <label>Most subscribers<input name="max_subscribers" type="number" min="0" required defaultValue=${tenant?.max_subscribers ?? 20} /></label>
    ${tenant && gained.length > 0 && html`<${Notice}>Its subscribers that take all its topics gain ${gained.join(", ")}.<//>`}
    ${lost.length > 0 && html`<${Notice}>All its subscribers lose ${lost.join(", ")}.<//>`}
  <//>`;
}

export const Tenants = ({ query }) => html`
  <div class="heading"><${Title}>Tenants<//><${Action} label="Add tenant"><${TenantForm} /><//></div>
  <${List} label="Tenants" route="/tenants" size=${50} at="#/tenants" query=${query} empty="There are no tenants yet."
    columns=${{
      Tenant: (one) => tenantLink(one.id),
      Name: (one) => one.name,
      Topics: (one) => one.topics.join(", "),
      "Most subscribers": (one) => number(one.max_subscribers),
      State: (one) => one.erasure && html`<${Badge} state="failed" label="being erased" />`,
    }}>
    <${Find} fields=${{ id: { label: "Tenant id" } }} required link=${({ id }) => tenantAddress(id)} />
  <//>
`;

function EraseForm({ id }) {
  const [typed, setTyped] = useState("");
  return html`<${Confirm} verb="Erase for good" notYet=${typed !== id && "Type its id to go on."} act=${async () => void (await call("DELETE", path`/tenants/${id}`))}>
    <p>Its subscribers, keys, payloads and replies are removed, and its unfinished runs are cancelled. This cannot be undone.</p>
    <label>The tenant's id<input autocomplete="off" onInput=${(event) => setTyped(event.target.value)} /></label>
  <//>`;
}

function Actions({ of }) {
  const { id } = of.data;
  const shared = { of, unless: (now) => now.erasure && "It is being erased.", same: (now) => now.created_at };
  async function makeLink(form) {
    const link = await call("POST", path`/tenants/${id}/portal-link`, { read_only: form.has("read only") });
    return html`<p>Whoever has this link acts as ${id} until ${time(link.expires_at)}.</p><${Copyable} text=${link.url} name="link" />`;
  }
  return html`<div class="actions">
    <${Action} label="Portal link" title="Make a link to the portal of ${id}" verb="Make link" ...${shared} act=${makeLink}>
      <p>It lasts an hour, or until your own key ends.</p><${Choice} name="read only">Read only<//>
    <//>
    <${Action} label="Edit" title="Edit ${id}" ...${shared} same=${JSON.stringify}><${TenantForm} tenant=${of.data} /><//>
    <${Action} label="Erase" title="Erase ${id}" look="danger" offered=${may("admin")} ...${shared}><${EraseForm} id=${id} /><//>
  </div>`;
}

export function Tenant({ ids: [id], query }) {
  const loaded = useLoad(id, () => get(path`/tenants/${id}`));
  const its = (list) => html`<a href=${withQuery(`#/${list}`, { tenant: id })}>Its ${list}</a>`;
  return html`
    <${Back} to="#/tenants">Tenants<//>
    <div class="heading"><${Title}>${id}<//>${loaded.data && html`<${Actions} of=${loaded} />`}</div>
    <${LoadedOrErased} of=${loaded} kind="tenant" id=${id}>${(tenant) => html`
      ${tenant.erasure && html`<${Notice}>This tenant is being erased.<//>`}
      <section>
        <${Facts} of=${{
          Name: tenant.name,
          Topics: tenant.topics.join(", ") || "none",
          "Most subscribers": number(tenant.max_subscribers),
          "External ID, for its AWS roles": tenant.external_id && html`<code>${tenant.external_id}</code>`,
          Created: time(tenant.created_at),
        }} />
        <p class="links">${its("runs")}${its("attempts")}${its("reminders")}${may("admin") && its("keys")}</p>
      </section>
      <${Statistics} whose=${{ tenant: id }} at=${tenantAddress(id)} query=${query} />
      <${Worst} range=${rangeIn(query)} tenant=${id} query=${query} />
      <${List} label="Subscribers" route="/subscribers" filters=${{ tenant: id }} order=${TROUBLE_FIRST} at=${tenantAddress(id)} query=${query}
        columns=${{ ...SUBSCRIBER_COLUMNS, Tenant: () => null }} empty="It has no subscribers."><h2>Subscribers</h2><//>`}<//>
  `;
}
