// Where a subscriber's webhooks go: a URL, a queue, a bus, or nowhere until it polls.
import { get, useLoad } from "./api.js";
import { span, time } from "./format.js";
import { html } from "./html.js";
import { Notice } from "./layout.js";
import { EXPIRY_NOTICE_MS } from "./rules.js";
import { may, site } from "./site.js";

const KINDS = { url: "URL", sqs: "SQS queue", eventbridge: "EventBridge bus", poll: "Polling" };

export const POLL_ADDRESS = "poll:";

/** It goes by `url`, as a delivery has nothing else. */
export function kindOf({ url }) {
  return url === POLL_ADDRESS
    ? "poll"
    : (url?.match(/^arn:[^:]*:(\w+)/)?.[1].replace("events", "eventbridge") ?? "url");
}

export const isPolled = (one) => kindOf(one) === "poll";
export const isInAws = (one) => ["sqs", "eventbridge"].includes(kindOf(one));
export const addressOf = (one) => (isPolled(one) ? KINDS.poll : one.url);
export const addressFact = (one) => ({ [isPolled(one) ? "Destination" : KINDS[kindOf(one)]]: addressOf(one) });

/** What a person calls it. Those that poll have only their ids to tell them apart. */
export function nameOf(subscriber) {
  const kind = kindOf(subscriber);
  if (kind === "url") return subscriber.url;
  return `${KINDS[kind]} ${kind === "poll" ? subscriber.id : subscriber.url.split(/[:/]/).at(-1)}`;
}

/** Its data is false if queues and buses are turned off. */
export function useTrustPolicy(tenant) {
  const load = () =>
    get("/trust-policy", { tenant }).catch((error) => (error.status === 409 ? false : Promise.reject(error)));
  return useLoad(`trust ${tenant}`, load, 0);
}

export const destinationFacts = ({ destination, oauth2, tls, endpoint_id }) => ({
  Role: destination?.role_arn,
  OAuth2: oauth2 && `${oauth2.client_id} at ${oauth2.token_url}, by ${oauth2.private_key ? "private key" : "secret"}`,
  "Client certificate": tls?.certificate && html`Valid until ${time(tls.expires_at)}`,
  "Private CA": tls?.ca && "Yes",
  "Endpoint ID, for asymmetric signatures": endpoint_id && html`<code>${endpoint_id}</code>`,
});

export function CertificateExpiry({ of: { tls } }) {
  const left = Date.parse(tls?.expires_at) - Date.now();
  if (!(left < EXPIRY_NOTICE_MS)) return null;
  return html`<${Notice} bad=${left <= 0}>
    Its client certificate ${left > 0 ? `expires in ${span(left / 1000)},` : "expired"} on ${time(tls.expires_at)}.${may("operate") && ` ${site.words.renewCertificate}`}
  <//>`;
}
