// The portal, in which a customer looks after its own webhooks. It has only that tenant's key.
import { Catalogue } from "../parts/catalogue.js";
import { clock } from "../parts/format.js";
import { html, render } from "../parts/html.js";
import { Title } from "../parts/layout.js";
import { Frame } from "../parts/navigation.js";
import { may, site } from "../parts/site.js";
import { askForKey } from "../parts/tabs.js";
import { Attempts } from "./attempts.js";
import { Endpoint } from "./endpoint.js";
import { Endpoints } from "./endpoints.js";
import { Event, Reminder } from "./event.js";
import { key, use } from "./link.js";
import { Verifying } from "./verifying.js";
import { words } from "./words.js";

const SECTIONS = [
  ["", "Endpoints"],
  ["attempts", "Attempts"],
  ["event-types", "Event types"],
  ["verifying", "Verifying"],
];
const VIEWS = {
  "": Endpoints,
  "endpoints/*": Endpoint,
  "endpoints/*/events/*": Event,
  "endpoints/*/reminders/*": Reminder,
  attempts: Attempts,
  "event-types": () => html`<${Catalogue} empty="No event types have been described yet." />`,
  verifying: Verifying,
};

const Closed = ({ title }) => html`<main class="narrow"><div role="alert">
  <${Title}>${title}<//>
  <p>${top === self ? "Go back to the application that sent you here, and open your webhook settings again." : "Reload this page to go on."}</p>
</div></main>`;

function parts() {
  const { tenant, expires_at } = site.caller;
  if (!tenant) return { sections: [], views: { "": () => html`<${Title}>This link is not valid<//>` } };
  return {
    sections: SECTIONS,
    sectionOf: (name) => (name === "endpoints" ? "" : name),
    views: VIEWS,
    header: html`<span class="quiet">
      ${tenant.name ?? tenant.id}${!may("operate") && " · read only"}${expires_at && ` · until ${clock(expires_at)}`}
    </span>`,
  };
}

const draw = (page) => render(page, document.getElementById("app"));

function open() {
  site.key = key;
  draw(key ? html`<${Frame} key=${key} parts=${parts} />` : html`<${Closed} title="This page needs a link" />`);
}

site.words = words;
site.onRefused = ({ message }) => {
  const title = /expired/.test(message) ? "has expired" : /Bearer/.test(message) ? "is not valid" : "no longer works";
  draw(html`<${Closed} title="This link ${title}" />`);
};
addEventListener("link", open);
open();
if (!key && top === self) askForKey(use);
