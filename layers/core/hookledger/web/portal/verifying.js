// How to verify a webhook.
import { allOf, get, useLoad, withQuery } from "../parts/api.js";
import { isInAws, nameOf, useTrustPolicy } from "../parts/destinations.js";
import { html } from "../parts/html.js";
import { Copyable, Failure, Loaded, Title } from "../parts/layout.js";
import { Tabs } from "../parts/lists.js";
import { may } from "../parts/site.js";
import { endpointAddress } from "./endpoints.js";
import { BY_PUBLIC_KEY, BY_SECRET, FROM_AWS } from "./examples.js";

const SCHEMES = {
  hex: "hex(hmac_sha256(secret, body))",
  "sha256=hex": '"sha256=" + hex(hmac_sha256(secret, body))',
  base64: "base64(hmac_sha256(secret, body))",
  timestamped: '"t=" + T + ",v1=" + hex(hmac_sha256(secret, T + "." + body))',
};

/** Those that are sent a legacy signature or the data alone. */
const Differing = ({ endpoints }) => html`<section>
  <h2>Endpoints that differ</h2>
  <p>These endpoints are sent webhooks in an earlier form, so that the code you have for them keeps working. They get the standard signature too, so you can move to that when you like.</p>
  <ul>${endpoints.map(
    ({ id, url, body, legacy_signature: legacy }) => html`<li key=${id}>
      <a href=${endpointAddress(id)}>${nameOf({ id, url })}</a>
      ${
        legacy &&
        html`<p>
          Its header <code>${legacy.header}</code> is <code>${SCHEMES[legacy.scheme]}</code>.
          ${legacy.scheme === "timestamped" && " T is the time of the attempt, in Unix seconds."}
          ${" The secret is its legacy secret, as text, and not its signing secret."}
        </p>`
      }
      ${
        body === "data" &&
        html`<p>Its payload is the data alone, with no <code>type</code>, <code>key</code>, <code>version</code> or <code>test</code> around it.</p>`
      }
    </li>`,
  )}</ul>
</section>`;

const BySecret = () => html`
  <p>Anyone can send a request to your URL, so check its signature before you trust it. ${may("operate") ? "Each endpoint's page has its secret." : "That takes the endpoint's secret, which a read-only link does not show."}</p>
`;

function ByPublicKey({ endpoints }) {
  const keys = useLoad("signing keys", () => get("/signing-keys"), 0);
  const signed = endpoints.filter((one) => one.endpoint_id);
  return html`
    <p>An endpoint that has the asymmetric signature gets <code>v2a</code> beside the usual one, so you can verify its webhooks without keeping a secret.</p>
    <p>${signed.length ? "You need its endpoint ID. Keep that in your configuration, and never take it from a request." : "None of yours has it yet. It is a box in an endpoint's form."}</p>
    ${signed.length > 0 && html`<ul>${signed.map((one) => html`<li key=${one.id}><a href=${endpointAddress(one.id)}>${nameOf(one)}</a> has the ID <code>${one.endpoint_id}</code></li>`)}</ul>`}
    <p>Trust each of these public keys. While one replaces another, both are listed here. A program with an API key can read them at <code>${new URL("../v1/signing-keys", location).href}</code>.</p>
    <${Loaded} of=${keys}>${({ items }) => html`<${Copyable} text=${items.map((one) => one.public_key).join("\n")} name="public keys" />`}<//>
  `;
}

const FromAws = () => html`
  <p>In a queue, a message's body is the webhook's, and its attributes are the headers. On a bus, an event has the source <code>webhooks</code> and the event type as its <code>detail-type</code>, and its <code>detail</code> has <code>headers</code> and <code>body</code>.</p>
  <p>A library's <code>verify</code> refuses what is over five minutes old, and a message can wait for longer. So this compares the signature itself, with the endpoint's secret.</p>
`;

const WAYS = {
  "": { name: "With the secret", About: BySecret, examples: BY_SECRET },
  "public-key": { name: "With a public key", About: ByPublicKey, examples: BY_PUBLIC_KEY },
  aws: { name: "From a queue or a bus", About: FromAws, examples: FROM_AWS },
};

export function Verifying({ query }) {
  const endpoints = useLoad("endpoints", () => allOf("/subscribers"), 0);
  const differing = endpoints.data?.filter((one) => one.legacy_signature || one.body === "data") ?? [];
  const ifEnveloped = differing.some((one) => one.body === "data") && " The data alone does not have these.";
  const hasAws = useTrustPolicy().data || endpoints.data?.some(isInAws);
  const way = Object.hasOwn(WAYS, query.way) ? query.way : "";
  const { About, examples } = WAYS[way];
  const ways = Object.keys(WAYS).filter((one) => one !== "aws" || hasAws || one === way);
  const language = Object.hasOwn(examples, query.language) ? query.language : "Python";
  const languages = Object.fromEntries(Object.keys(examples).map((name) => [name, name]));
  const link = (change) => withQuery("#/verifying", { way, language, ...change });
  return html`
    <${Title}>Verifying a webhook<//>
    <${Failure} error=${endpoints.error} />
    ${differing.length > 0 && html`<${Differing} endpoints=${differing} />`}
    <section>
      ${differing.length > 0 && html`<h2>The standard signature</h2>`}
      <${Tabs} label="How to verify" choices=${Object.fromEntries(ways.map((one) => [one, WAYS[one].name]))} chosen=${way} link=${(way) => link({ way })} />
      <${About} endpoints=${endpoints.data ?? []} />
      <p>Verify the body exactly as it arrived, before any JSON parser has touched it.</p>
      <${Tabs} label="Language" choices=${languages} chosen=${language} link=${(language) => link({ language })} />
      <${Copyable} text=${examples[language]} name="example" />
      <p>Signatures follow <a href="https://www.standardwebhooks.com" target="_blank">Standard Webhooks</a>, which has libraries for more languages.</p>
    </section>
    <section>
      <h2>Then</h2>
      <ul>
        ${way !== "aws" && html`<li>Answer with a 2xx status at once, and do slow work afterwards. Most other answers are tried again later.</li>`}
        <li>A webhook can arrive twice. Remember its <code>webhook-id</code> header, and ignore one that you have handled.</li>
        <li>Webhooks can arrive out of order. For each <code>key</code>, keep the highest <code>version</code>.${ifEnveloped}</li>
        <li>A test event tells of nothing real. It has the header <code>webhook-test</code>, and <code>"test": true</code> beside its <code>data</code>${ifEnveloped && " unless the endpoint takes the data alone"}.</li>
      </ul>
    </section>
  `;
}
