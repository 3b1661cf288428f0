// The attempts behind a bar of a chart, and finding a webhook by its id.
import { allOf, useLoad } from "../parts/api.js";
import { FoundAttempts } from "../parts/attempts.js";
import { nameOf } from "../parts/destinations.js";
import { html } from "../parts/html.js";
import { Title } from "../parts/layout.js";
import { eventLink } from "./endpoint.js";
import { endpointAddress } from "./endpoints.js";

export function Attempts({ query }) {
  const endpoints = useLoad("endpoints", () => allOf("/subscribers"), 0).data;
  const find = (id) => endpoints?.find((one) => one.id === id);
  const name = (id) => (find(id) ? nameOf(find(id)) : endpoints ? "A deleted endpoint" : "…");
  const columns = {
    Event: (one) => eventLink(find(one.subscriber) ?? { id: one.subscriber }, one),
    Endpoint: ({ subscriber: id }) =>
      !query.subscriber && (find(id) ? html`<a href=${endpointAddress(id)}>${name(id)}</a>` : name(id)),
  };
  return html`
    <${Title}>Attempts<//>
    ${query.subscriber && html`<p>Only those to <a href=${endpointAddress(query.subscriber)}>${name(query.subscriber)}</a>. <a href="#/attempts">See every endpoint's</a>.</p>`}
    <${FoundAttempts} query=${query} columns=${columns} />
  `;
}
