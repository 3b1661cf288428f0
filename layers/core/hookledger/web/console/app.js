// Signing in, and the console's sections. The key is kept for this tab only.
import { call } from "../parts/api.js";
import { Catalogue } from "../parts/catalogue.js";
import { explain } from "../parts/errors.js";
import { unquoted } from "../parts/format.js";
import { html, render, useState } from "../parts/html.js";
import { Notice, Title } from "../parts/layout.js";
import { Frame } from "../parts/navigation.js";
import { RIGHTS } from "../parts/rules.js";
import { operatorMay, site } from "../parts/site.js";
import { askForKey } from "../parts/tabs.js";
import { Audit, Keys } from "./access.js";
import { Attempts } from "./attempts.js";
import { Delivery } from "./delivery.js";
import { Erasure } from "./erasures.js";
import { ExportStatus } from "./export.js";
import { Job, Jobs } from "./jobs.js";
import { Overview } from "./overview.js";
import { Reminder, Reminders } from "./reminders.js";
import { Run } from "./run.js";
import { Runs } from "./runs.js";
import { Search, SearchBox } from "./search.js";
import { Subscriber, Subscribers } from "./subscribers.js";
import { Tenant, Tenants } from "./tenants.js";
import { words } from "./words.js";

const STORED = "hookledger.key";

const EventTypes = () => html`<${Catalogue} empty="The catalogue is empty. hookledger event-types put adds to it." />`;

// Each has its address, its name, its views, and the right that it needs if it is not for a tenant's key.
const SECTIONS = [
  ["", "Overview", { "": Overview, search: Search }],
  ["runs", "Runs", { runs: Runs, "runs/*": Run, "runs/*/*": Delivery }],
  ["subscribers", "Subscribers", { subscribers: Subscribers, "subscribers/*": Subscriber }],
  ["reminders", "Reminders", { reminders: Reminders, "reminders/*": Reminder, "reminders/*/*": Reminder }],
  ["attempts", "Attempts", { attempts: Attempts }],
  ["jobs", "Jobs", { jobs: Jobs, "jobs/*": Job }],
  ["tenants", "Tenants", { tenants: Tenants, "tenants/*": Tenant, "erasures/*": Erasure }, "read"],
  ["event-types", "Event types", { "event-types": EventTypes }],
  ["keys", "Keys", { keys: Keys }, "admin"],
  ["audit", "Audit", { audit: Audit }, "admin"],
];

const isAllowed = ([, , , right]) => !right || operatorMay(right);

function viewsOf(section) {
  const [, name, views, right] = section;
  if (isAllowed(section)) return Object.entries(views);
  const { role, tenant } = site.caller;
  const why = tenant
    ? `You are signed in with a key of the tenant ${tenant.id}, and this page is not for a tenant's key.`
    : `This page needs a key with the role ${right}, and yours has the role ${role}.`;
  const NotAllowed = () => html`<${Title}>${name}<//><${Notice}>${why}<//>`;
  return Object.keys(views).map((place) => [place, NotAllowed]);
}

function parts() {
  const { role, tenant } = site.caller;
  return {
    sections: SECTIONS.filter(isAllowed),
    views: Object.fromEntries(SECTIONS.flatMap(viewsOf)),
    banner: html`<${ExportStatus} />`,
    header: html`<${SearchBox} /><div class="actions">
      <span class="quiet">${role}${tenant && `, for ${tenant.id}`}</span>
      <button onClick=${() => show(null)}>Sign out</button>
    </div>`,
  };
}

/** Gives the reason why this key cannot be used, if there is one. */
async function refusalOf(key) {
  if (!/^[ -~]+$/.test(key)) return "That has a character that no key has. Copy the key again, as plain text.";
  try {
    const { role } = await call("GET", "/whoami", undefined, { key });
    return !RIGHTS[role].includes("read") && `That key has the role ${role}, which cannot read what the console shows.`;
  } catch (error) {
    return error.status === 401 && /Bearer/.test(error.message) ? "That is not an API key." : explain(error);
  }
}

function SignIn({ reason }) {
  const [{ busy, refusal }, setState] = useState({ refusal: reason });
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const key = unquoted(event.target.querySelector("input").value);
    setState({ busy: true });
    const refusal = await refusalOf(key);
    if (refusal) setState({ refusal });
    else show(key);
  }
  // The field has no name, so that no submission of the form could put the key in a URL.
  return html`<main class="narrow">
    <${Title} text="Sign in">hookledger<//>
    <form onSubmit=${submit}>
      <label>API key<input type="password" required autofocus autocomplete="off" /></label>
      ${refusal && html`<p class="notice bad" role="alert">${refusal}</p>`}
      <button class="primary">Sign in</button>
    </form>
    <p class="quiet"><code>hookledger env</code> prints the stack's own. It is kept until you close this tab.</p>
  </main>`;
}

function show(key, reason) {
  site.key = key;
  if (key) sessionStorage.setItem(STORED, key);
  else sessionStorage.removeItem(STORED);
  render(
    key ? html`<${Frame} parts=${parts} />` : html`<${SignIn} reason=${reason} />`,
    document.getElementById("app"),
  );
}

site.words = words;
site.onRefused = (error) => show(null, /Bearer/.test(error.message) ? "The key no longer works." : explain(error));
show(sessionStorage.getItem(STORED));
if (!site.key) askForKey(show);
