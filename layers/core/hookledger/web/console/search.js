// One box for whatever id was pasted.
import { allOf, get, path, screenOf, useLoad, withQuery } from "../parts/api.js";
import { refusal } from "../parts/errors.js";
import { counted, unquoted } from "../parts/format.js";
import { html, useEffect } from "../parts/html.js";
import { Loaded, Table, Title } from "../parts/layout.js";
import { Find } from "../parts/lists.js";
import { operatorMay, site } from "../parts/site.js";
import * as links from "./links.js";

const RUN_OR_CHUNK = /^(run_[0-9a-f]{24,32}_\d|[0-9a-f]{20}\.\d{7}$)/;
const JOB_OR_REDRIVE = /^(job_\w+|[0-9a-f]{20})$/;
const WEBHOOK_ID = /^msg_[0-9a-f]{32}$/;

/** A secret must not get into an address. An API key has its id inside it. */
function withoutSecret(text) {
  const [, token] = text.match(/hlk_([0-9a-f]+)_/) ?? [];
  if (token) return `key_${token}`;
  return text.includes(site.key) ? site.caller.key : text.replace(/whsec_\S{16,}/, "whsec_…");
}

/** It is emptied after a search, so that it is ready for the next. */
export function SearchBox() {
  function search(event) {
    event.preventDefault();
    const form = event.target;
    location.hash = withQuery("#/search", { q: withoutSecret(form.querySelector("input").value.trim()) });
    form.reset();
  }
  return html`<form class="find search" role="search" aria-label="Everything" onSubmit=${search}>
    <input type="search" required aria-label="Search for any id" placeholder="Paste any id or event key"
      autocapitalize="off" autocomplete="off" spellcheck=${false} />
    <button>Search</button>
  </form>`;
}

/** What cannot be an id of one kind may be one of another. */
const orNothing = (request) =>
  request.catch((error) => ([404, 422].includes(error.status) ? null : Promise.reject(error)));
const read = (route, query) => orNothing(get(route, query));

const erased = (erasure) => [`Erasure of a ${erasure.kind}`, erasure.target, links.erasureAddress(erasure.id)];

async function keyOf(id) {
  const kinds = [{}, { revoked: true }, { links: true }];
  const lists = await Promise.all(kinds.map((kind) => allOf("/keys", {}, kind)));
  const n = lists.findIndex((keys) => keys.some((one) => one.id === id));
  const uses = ["What a key has done", id, withQuery("#/audit", { key: id })];
  if (n < 0) return (await screenOf("/audit", { key: id }, 1)).items.length ? [uses] : [];
  const { name, tenant } = lists[n].find((one) => one.id === id);
  return [["API key", name, withQuery("#/keys", { kind: ["", "revoked", "links"][n], tenant })], uses];
}

// Each gives what has this id, as its kind, its name and its address.
const LOOKUPS = [
  async (id) => {
    const run = RUN_OR_CHUNK.test(id) && (await read(path`/runs/${id}`));
    return run && [["Run", links.runName(run), links.runAddress(id)]];
  },
  async (id) => JOB_OR_REDRIVE.test(id) && (await read(path`/jobs/${id}`)) && [["Job", id, links.jobAddress(id)]],
  async (id) => {
    const erasure = id.startsWith("era_") && operatorMay("read") && (await read(path`/erasures/${id}`));
    return erasure && [erased(erasure)];
  },
  async (id) => id.startsWith("key_") && operatorMay("admin") && keyOf(id),
  async (id) => {
    const tenant = operatorMay("read") && (await read(path`/tenants/${id}`));
    return tenant && [["Tenant", tenant.name ?? id, links.tenantAddress(id)]];
  },
  async (id) => (await read(path`/subscribers/${id}`)) && [["Subscriber", id, links.subscriberAddress(id)]],
  async (id) => (await read(path`/reminders/${id}`)) && [["Reminder", id, links.reminderAddress(id)]],
  async (id) => {
    const { items } = (await orNothing(screenOf("/runs", { key: id }, 1))) ?? {};
    return items?.length && [["Event key", id, withQuery("#/runs", { key: id })]];
  },
  async (id) => operatorMay("read") && (await read("/erasures", { target: id }))?.items.map(erased),
];

async function whatHas(id) {
  if (/^\.*$/.test(id)) return []; // it would be read as a part of the route
  return (await Promise.all(LOOKUPS.map((lookUp) => lookUp(id)))).flatMap((found) => found || []);
}

/** The customer is a tenant or a subscriber, and an id can be both. */
async function deliveryOf(webhook_id, customer) {
  const places = site.caller.tenant ? [{}] : [{ subscriber: customer }, { tenant: customer }];
  for (const place of places) {
    for (let cursor; cursor !== null;) {
      const page = await get("/deliveries", { webhook_id, ...place, cursor }).catch((error) =>
        error.status === 404 ? { items: [], next_cursor: null } : Promise.reject(error),
      );
      const [one] = page.items;
      if (one) return [["Delivery", one.subscriber, links.sourceAddress(one, one.subscriber)]];
      cursor = page.next_cursor;
    }
  }
  const isKnown =
    site.caller.tenant || (await read(path`/tenants/${customer}`)) || (await read(path`/subscribers/${customer}`));
  if (!isKnown) throw refusal("customer", `No tenant or subscriber has the id “${customer}”.`);
  return [];
}

/** It goes straight to the only thing that is found, in such a way that Back does not come here again. */
function Found({ name, load, empty }) {
  const found = useLoad(name, load, 0);
  const only = found.data?.length === 1 && found.data[0][2];
  useEffect(() => void (only && location.replace(only)), [only]);
  return html`<section aria-label="Found"><${Loaded} of=${only ? {} : found}>${(items) => html`
    ${items.length > 0 && html`<p>${counted(items.length, "thing")} match.</p>`}
    <${Table} items=${items} empty=${empty}
      columns=${{ What: ([kind, , address]) => html`<a href=${address}>${kind}</a>`, Name: ([, name]) => name }} />`}<//>
  </section>`;
}

function Webhook({ id, customer }) {
  const isAsked = !site.caller.tenant;
  useEffect(() => document.querySelector("main [name=customer]")?.focus(), [id]);
  return html`
    ${
      isAsked &&
      html`<section>
        <p>That is a webhook-id. Which customer quoted it?</p>
        <${Find} fields=${{ customer: { label: "Tenant or subscriber" } }} values=${{ customer }} required
          link=${({ customer }) => withQuery("#/search", { q: id, customer: unquoted(customer) })} />
      </section>`
    }
    ${
      (customer || !isAsked) &&
      html`<${Found} name=${`${id} ${customer}`} load=${() => deliveryOf(id, customer)}
        empty="No delivery ${isAsked ? `to ${customer} ` : ""}has this webhook-id. It may be another customer's, or too old to be kept." />`
    }
  `;
}

export function Search({ query: { q = "", customer } }) {
  const id = unquoted(unquoted(q).replace(/^webhook-id\W*[:=]/i, ""));
  // An id may have quotes of its own.
  const load = async () => (await Promise.all([...new Set([q, id])].map(whatHas))).flat();
  const needsAdmin = id.startsWith("key_") && !operatorMay("admin");
  const empty = `Nothing has the id or the key “${id}”. It must match exactly.${needsAdmin ? " Only an admin can look for an API key." : ""}`;
  return html`
    <${Title} text="Search">Search for ${id}<//>
    ${WEBHOOK_ID.test(id) ? html`<${Webhook} id=${id} customer=${customer} />` : html`<${Found} name=${q} load=${load} empty=${empty} />`}
  `;
}
