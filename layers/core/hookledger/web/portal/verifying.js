// How to verify a webhook.
import { html } from "../parts/html.js";
import { Copyable, Title } from "../parts/layout.js";
import { Tabs } from "../parts/lists.js";

const EXAMPLES = {
  Python: `# pip install standardwebhooks
from standardwebhooks import Webhook

def verified(secret, headers, body):
    # Raises WebhookVerificationError unless it is genuine.
    return Webhook(secret).verify(body, headers)`,
  JavaScript: `// npm install standardwebhooks
import { Webhook } from "standardwebhooks";

export function verified(secret, headers, body) {
  // Throws unless it is genuine.
  return new Webhook(secret).verify(body, headers);
}`,
  "Any other": `key      = base64_decode(secret without "whsec_")
signed   = webhook-id + "." + webhook-timestamp + "." + body
expected = "v1," + base64_encode(hmac_sha256(key, signed))

It is genuine if one of the values in webhook-signature, which
spaces separate, equals expected. Compare them in constant time.
Refuse it if webhook-timestamp is over five minutes from now.`,
};

export function Verifying({ query }) {
  const language = Object.hasOwn(EXAMPLES, query.language) ? query.language : "Python";
  const choices = Object.fromEntries(Object.keys(EXAMPLES).map((name) => [name, name]));
  return html`
    <${Title}>Verifying a webhook<//>
    <section>
      <p>Anyone can send a request to your URL, so check its signature before you trust it. Each endpoint's page has its secret.</p>
      <p>Verify the body exactly as it arrived, before any JSON parser has touched it.</p>
      <${Tabs} label="Language" choices=${choices} chosen=${language} link=${(name) => `#/verifying?language=${encodeURIComponent(name)}`} />
      <${Copyable} text=${EXAMPLES[language]} name="example" />
      <p>Signatures follow <a href="https://www.standardwebhooks.com" target="_blank">Standard Webhooks</a>, which has libraries for more languages.</p>
    </section>
    <section>
      <h2>Then</h2>
      <ul>
        <li>Answer with a 2xx status at once, and do slow work afterwards. Most other answers are tried again later.</li>
        <li>A webhook can arrive twice. Remember its <code>webhook-id</code> header, and ignore one that you have handled.</li>
        <li>Webhooks can arrive out of order. For each <code>key</code>, keep the highest <code>version</code>.</li>
        <li>A payload with <code>"test": true</code> is a test event, and tells of nothing real.</li>
      </ul>
    </section>
  `;
}
