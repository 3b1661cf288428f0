// The form that adds an endpoint, or edits one.
import { Confirm } from "../parts/action.js";
import { allOf, call, get, path, useLoad } from "../parts/api.js";
import { useCatalogue } from "../parts/catalogue.js";
import { changesTo, useDestination } from "../parts/destination-form.js";
import { isPolled, kindOf } from "../parts/destinations.js";
import { refusal } from "../parts/errors.js";
import { html, useState } from "../parts/html.js";
import { Choice, Loaded, Notice } from "../parts/layout.js";
import { RATE_LIMITS } from "../parts/rules.js";
import { site } from "../parts/site.js";

const SAME_PLACE = { url: "with this URL", sqs: "with this queue", eventbridge: "with this bus", poll: "that polls" };

const toggled = (list, one) => (list.includes(one) ? list.filter((other) => other !== one) : [...list, one]);

/** Null takes every type. What the endpoint has is offered too, in the catalogue or not, so an edit cannot lose it. */
function EventTypes({ initial, chosen, setChosen, hasAllTopics, isOffered }) {
  const catalogue = useCatalogue();
  const [search, setSearch] = useState("");
  return html`<fieldset>
    <legend>Event types</legend>
    <${Loaded} of=${catalogue}>${(types) => {
      const others = (initial ?? [])
        .filter((name) => !types.some((one) => one.name === name))
        .map((name) => ({ name }));
      const all = [...others, ...types.filter((one) => isOffered(one) || chosen?.includes(one.name))];
      const isFound = ({ name }) => name.toLowerCase().includes(search.trim().toLowerCase());
      const shown = all.filter((one) => chosen?.includes(one.name) || isFound(one));
      return html`
        <${Choice} type="radio" name="types" checked=${!chosen} onChange=${() => setChosen(null)}>All, including new ones${!hasAllTopics && ", of the topics that are ticked"}<//>
        ${all.length > 0 && html`<${Choice} type="radio" name="types" checked=${Boolean(chosen)} onChange=${() => setChosen(initial ?? [])}>Only those that I choose<//>`}
        ${
          chosen &&
          all.length > 10 &&
          html`<input type="search" aria-label="Find an event type" placeholder="Find an event type" value=${search}
          onInput=${(event) => setSearch(event.target.value)} onKeyDown=${(event) => event.key === "Enter" && event.preventDefault()} />`
        }
        ${chosen && search && !all.some(isFound) && html`<p class="quiet">No event type has that in its name.</p>`}
        ${
          chosen &&
          html`<div class="options">${shown.map(
            ({
              name,
              topic,
              description,
            }) => html`<${Choice} key=${name} checked=${chosen.includes(name)} onChange=${() => setChosen(toggled(chosen, name))}>
            ${name}${description && html` <small class="quiet">${description}</small>`}
            ${!isOffered({ topic }) && html`<small>It does not arrive without the topic ${topic}.</small>`}
          <//>`,
          )}</div>`
        }`;
    }}<//>
  </fieldset>`;
}

/** Gives a test of whether the application has chosen single things of a topic for the endpoint, or may have. */
function useFollows(endpoint) {
  const load = async () => (endpoint ? get(path`/subscribers/${endpoint.id}/follows`, { limit: 500 }) : { items: [] });
  const { data } = useLoad("follows", load, 0);
  return (topic) => Boolean(data?.next_cursor || data?.items.some((one) => one.topic === topic));
}

/** As a request is made to it, so that the case of the host or a fragment makes no other URL. */
const plain = (url) => URL.canParse(url) && new URL(url).href.split("#")[0];

/** Without an `endpoint`, it adds one. `saved(answer)` may give something to show afterwards. */
export function EndpointForm({ endpoint, saved }) {
  const granted = site.caller.tenant.topics;
  const initialTypes = endpoint?.event_types?.includes("*") ? null : (endpoint?.event_types ?? null);
  const [types, setTypes] = useState(initialTypes);
  const [ticked, setTopics] = useState(endpoint && !endpoint.all_topics ? endpoint.topics : null); // null is all
  const topics = ticked ?? granted;
  const offered = [...new Set([...granted, ...(endpoint?.topics ?? [])])];
  const isFollowed = useFollows(endpoint);
  const destination = useDestination(endpoint);
  const url = destination.address;
  const [meantTwice, setMeantTwice] = useState();
  const all = useLoad("endpoints", () => allOf("/subscribers"), 0);
  const isTwice = (all) =>
    plain(url) !== plain(endpoint?.url) && all?.some((one) => one.id !== endpoint?.id && plain(one.url) === plain(url));

  async function save(form) {
    // It may have been added since the form opened, even by this form, if an answer was lost.
    if (meantTwice !== url && isTwice((await all.refresh?.())?.data)) throw refusal("url", "Nothing was saved.");
    const wanted = {
      ...destination.wanted(form),
      description: form.get("description").trim() || null,
      ...(ticked ? { topics } : { all_topics: true }),
      event_types: types,
      rate_limit: form.has("rate_limit") ? Number(form.get("rate_limit")) || null : undefined,
      ordered: form.get("ordered") === "true",
    };
    if (!endpoint) return saved(await call("POST", "/subscribers", wanted));
    const before = { ...endpoint, event_types: initialTypes, topics: endpoint.all_topics ? null : endpoint.topics };
    await call("PUT", path`/subscribers/${endpoint.id}`, changesTo(before, wanted));
  }

  const notYet =
    (types?.length === 0 && "Choose at least one event type.") ||
    destination.notYet ||
    (isTwice(all.data) && meantTwice !== url && "Choose another place, or tick the box that allows both.");
  const twice =
    isTwice(all.data) &&
    html`<${Notice}>You have an endpoint ${SAME_PLACE[kindOf({ url })]} already. An event that both take arrives twice, with different secrets.<//>
      <${Choice} checked=${meantTwice === url} onChange=${(event) => setMeantTwice(event.target.checked && url)}>Use it for both<//>`;
  return html`<${Confirm} verb=${endpoint ? "Save" : "Add endpoint"} act=${save} notYet=${notYet}>
    ${destination.fields(twice)}
    <label>Description, or blank<textarea name="description" rows="1" defaultValue=${endpoint?.description ?? ""} /></label>
    ${
      (offered.length > 1 || (endpoint && !endpoint.all_topics)) &&
      html`<fieldset><legend>Topics</legend>
        <${Choice} checked=${!ticked} onChange=${() => setTopics(ticked ? null : granted)}>Every topic, and any that is added later<//>
        ${offered.map(
          (one) => html`<${Choice} checked=${topics.includes(one)} onChange=${() => setTopics(toggled(topics, one))}>
          ${one}${!granted.includes(one) && html` <small class="quiet">Only support can add this one again.</small>`}
        <//>`,
        )}
      </fieldset>`
    }
    ${!topics.length && html`<${Notice}>With no topic, it gets only tests and what the application has chosen for it.${!granted.length && " Ask support for the events that you want."}<//>`}
    <${EventTypes} initial=${initialTypes} chosen=${types} setChosen=${setTypes} hasAllTopics=${!ticked}
      isOffered=${({ topic }) => !topic || topics.includes(topic) || isFollowed(topic)} />
    <fieldset>
      <legend>Order of the events about one thing</legend>
      <${Choice} type="radio" name="ordered" value="false" defaultChecked=${!endpoint?.ordered}>
        Any order<br /><small class="quiet">Each is sent as soon as it can be.</small>
      <//>
      <${Choice} type="radio" name="ordered" value="true" defaultChecked=${endpoint?.ordered}>
        In order, one version at a time<br /><small class="quiet">One that fails holds up the later ones while it is retried.</small>
      <//>
    </fieldset>
    ${
      !isPolled({ url }) &&
      html`<label>Most requests a second, or blank for no limit
      <input name="rate_limit" type="number" step="any" min=${RATE_LIMITS[0]} max=${RATE_LIMITS[1]} defaultValue=${endpoint?.rate_limit ?? ""} />
    </label>`
    }
  <//>`;
}
