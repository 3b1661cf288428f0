import { Action, Confirm } from "../parts/action.js";
import { call, get, getIfFound, path, screenOf, useLoad, withQuery } from "../parts/api.js";
import { number, time } from "../parts/format.js";
import { html, useState } from "../parts/html.js";
import { Badge, Choice, Copyable, Facts, Loaded, Notice, Table, Title } from "../parts/layout.js";
import { Find, List } from "../parts/lists.js";
import { Back } from "../parts/navigation.js";
import { may } from "../parts/site.js";
import { tenantAddress, tenantLink } from "./links.js";
import { FAILING_FIRST, SUBSCRIBER_COLUMNS } from "./subscribers.js";

const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Without a `tenant`, it makes one. */
function TenantForm({ tenant }) {
  const [topics, setTopics] = useState(tenant?.topics ?? []);
  const lost = tenant?.topics.filter((one) => !topics.includes(one)) ?? [];
  async function save(form) {
    const id = tenant?.id ?? form.get("id").trim();
    if (!tenant && (await getIfFound(path`/tenants/${id}`))) {
      return html`<p>Nothing was changed, as ${tenantLink(id)} exists already.</p>`;
    }
    const fields = { name: form.get("name").trim() || null, topics, max_subscribers: Number(form.get("most")) };
    await call("PUT", path`/tenants/${id}`, fields);
    location.hash = tenantAddress(id);
  }
  return html`<${Confirm} verb=${tenant ? "Save" : "Add tenant"} act=${save}>
    ${!tenant && html`<label>Id<input name="id" required pattern=".*[^.\\s].*" autocapitalize="off" /></label>`}
    <label>Name, which its portal shows<input name="name" defaultValue=${tenant?.name ?? ""} /></label>
    <label>Topics that it may subscribe to, one on each line
      <textarea rows="3" defaultValue=${tenant?.topics.join("\n")} onInput=${(event) => setTopics(linesOf(event.target.value))} />
    </label>
    <label>Most subscribers<input name="most" type="number" min="0" required defaultValue=${tenant?.max_subscribers ?? 20} /></label>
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
    <${Find} label="Tenant id" required link=${tenantAddress} />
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
  const shared = { of, unless: (now) => now.erasure && "It is being erased.", same: (now) => JSON.stringify(now) };
  async function makeLink(form) {
    const link = await call("POST", path`/tenants/${id}/portal-link`, { read_only: form.has("read only") });
    return html`<p>Whoever has this link acts as ${id} until ${time(link.expires_at)}.</p><${Copyable} text=${link.url} name="link" />`;
  }
  return html`<div class="actions">
    <${Action} label="Portal link" title="Make a link to the portal of ${id}" verb="Make link" ...${shared} act=${makeLink}>
      <p>It lasts an hour.</p><${Choice} name="read only">Read only<//>
    <//>
    <${Action} label="Edit" title="Edit ${id}" ...${shared}><${TenantForm} tenant=${of.data} /><//>
    <${Action} label="Erase" title="Erase ${id}" look="danger" offered=${may("admin")} ...${shared}><${EraseForm} id=${id} /><//>
  </div>`;
}

/** An erasure outlasts its tenant, so this is all that is left to show once it has finished. */
function Erasures({ id }) {
  const found = useLoad(id, () => screenOf("/erasures", { target: id }, 10), 5000).data?.items.filter(
    (one) => one.kind === "tenant",
  );
  return (
    found?.length > 0 &&
    html`<section><h2>Erasures of this id</h2><${Table} items=${found} columns=${{
      Began: (one) => time(one.created_at),
      State: (one) => html`<${Badge} state=${one.state} />`,
      Finished: (one) => time(one.finished_at),
    }} /></section>`
  );
}

export function Tenant({ ids: [id], query }) {
  const loaded = useLoad(id, () => get(path`/tenants/${id}`));
  const its = (list) => html`<a href=${withQuery(`#/${list}`, { tenant: id })}>Its ${list}</a>`;
  return html`
    <${Back} to="#/tenants">Tenants<//>
    <div class="heading"><${Title}>${id}<//>${loaded.data && html`<${Actions} of=${loaded} />`}</div>
    <${Loaded} of=${loaded}>${(tenant) => html`
      <section>
        <${Facts} of=${{
          Name: tenant.name,
          Topics: tenant.topics.join(", ") || "none",
          "Most subscribers": number(tenant.max_subscribers),
          Created: time(tenant.created_at),
        }} />
        <p class="links">${its("runs")}${its("reminders")}${may("admin") && its("keys")}</p>
      </section>
      <${List} label="Subscribers" route="/subscribers" filters=${{ tenant: id }} order=${FAILING_FIRST} at=${tenantAddress(id)} query=${query}
        columns=${{ ...SUBSCRIBER_COLUMNS, Tenant: () => null }} empty="It has no subscribers."><h2>Subscribers</h2><//>`}<//>
    <${Erasures} id=${id} />
  `;
}
