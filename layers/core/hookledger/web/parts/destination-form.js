// The part of a form that chooses where webhooks go. It shows only what that choice needs.
import { credentialIn, Headers, OAuth2, Tls } from "./credentials.js";
import { kindOf, POLL_ADDRESS, useTrustPolicy } from "./destinations.js";
import { Field, Refused } from "./fields.js";
import { unquoted } from "./format.js";
import { html, useState } from "./html.js";
import { Choice, Copyable, Loaded, Notice } from "./layout.js";
import { site } from "./site.js";

const CHOICES = {
  url: "A web address",
  sqs: "An Amazon SQS queue",
  eventbridge: "An Amazon EventBridge bus",
  poll: "Polling: a program fetches them",
};
const IN_AWS = {
  sqs: {
    field: "queue_arn",
    label: "Queue ARN",
    example: "arn:aws:sqs:us-east-1:123456789012:webhooks",
    actions: ["sqs:SendMessage"],
  },
  eventbridge: {
    field: "bus_arn",
    label: "Bus ARN",
    example: "arn:aws:events:us-east-1:123456789012:event-bus/webhooks",
    actions: ["events:PutEvents", "events:DescribeEventBus"],
  },
};

const originOf = (url) => URL.canParse(url) && new URL(url).origin;
const indented = (policy) => JSON.stringify(policy, null, 2);

function Role({ kind, arn, trust, stored }) {
  const { actions, label } = IN_AWS[kind];
  const statement = { Effect: "Allow", Action: actions, Resource: arn || `the ${label} above` };
  return html`
    <details open=${!stored}>
      <summary>Make a role that may send to it</summary>
      <p>In that AWS account, create an IAM role with this custom trust policy. No access key is needed.</p>
      <${Loaded} of=${trust}>${({ policy }) => html`<${Copyable} text=${indented(policy)} name="trust policy" />`}<//>
      <p>Give the role this permission. If a KMS key of your own encrypts what is sent there, the role also needs kms:GenerateDataKey and kms:Decrypt on it.</p>
      <${Copyable} text=${indented({ Version: "2012-10-17", Statement: [statement] })} name="permission" />
    </details>
    <${Field} label="Role ARN" name="destination.role_arn" required defaultValue=${stored ?? ""} placeholder="arn:aws:iam::123456789012:role/webhooks"
      hint="Saving checks that the role can be used, and that it asks for the external ID. A test event checks its permission." />
  `;
}

/** What the stored subscriber has that only a URL can have. */
function credentialsOf({ headers, oauth2, tls }) {
  const had = { headers: Object.keys(headers).length, "OAuth2 credentials": oauth2, "TLS settings": tls };
  return Object.keys(had).filter((name) => had[name]);
}

/**
 * Without a `subscriber`, it is for a new one. It gives:
 * `address`, which would be the subscriber's `url`; `fields(note)`, to put in the form, with a note under the address;
 * `wanted(form)`, the fields of a request, in which undefined keeps what is stored; and `notYet`, for `Confirm`.
 */
export function useDestination(subscriber) {
  const storedKind = subscriber ? kindOf(subscriber) : "url";
  const storedHeaders = Object.keys(subscriber?.headers ?? {});
  const [kind, setKind] = useState(storedKind);
  const [addresses, setAddresses] = useState({ poll: POLL_ADDRESS, [storedKind]: subscriber?.url });
  const [rows, setRows] = useState(storedHeaders.length ? null : []);
  const trust = useTrustPolicy(subscriber?.tenant);
  const address = addresses[kind] ?? "";
  const hasMoved = Boolean(subscriber && originOf(address)) && originOf(address) !== originOf(subscriber.url);
  const lost = subscriber && kind !== "url" && address !== subscriber.url ? credentialsOf(subscriber) : [];
  const names = kind === "url" && rows ? rows.map(({ name }) => name.trim().toLowerCase()) : [];
  const isOffered = (one) => !IN_AWS[one] || one === storedKind || trust.data || trust.error;
  const typing = {
    key: kind,
    required: true,
    defaultValue: address,
    onInput: ({ target: { value } }) =>
      setAddresses({ ...addresses, [kind]: IN_AWS[kind] ? unquoted(value) : value.trim() }),
  };

  function place(form) {
    const credentials = Object.fromEntries(
      ["oauth2", "tls"].map((one) => [one, credentialIn(form, one, subscriber?.[one])]),
    );
    if (kind === "url") {
      const headers = rows && Object.fromEntries(rows.map(({ name, value }) => [name.trim(), value.trim()]));
      return { url: address, headers: headers ?? undefined, ...credentials };
    }
    const inAws = IN_AWS[kind] && {
      [IN_AWS[kind].field]: address,
      role_arn: unquoted(form.get("destination.role_arn")),
    };
    return { destination: { type: kind, ...inAws }, headers: lost.length ? {} : undefined, ...credentials };
  }

  function fieldsOfKind(note) {
    if (kind === "poll") return html`<p class="quiet">${site.words.aboutPolling}</p>${note}`;
    if (kind === "url") {
      return html`
        <${Field} label="URL" name="url" type="url" placeholder="https://example.com/webhooks" ...${typing} />
        ${note}
        <fieldset>
          <legend>Authentication, beside the signature</legend>
          <${OAuth2} stored=${subscriber?.oauth2} hasMoved=${hasMoved} />
          <${Tls} stored=${subscriber?.tls} hasMoved=${hasMoved} />
        </fieldset>
        <${Headers} stored=${storedHeaders} rows=${rows} setRows=${setRows} />`;
    }
    const { label, field, example } = IN_AWS[kind];
    return html`
      <${Field} label=${label} name="destination.${field}" placeholder=${example} ...${typing} />
      ${note}
      <${Role} kind=${kind} arn=${address} trust=${trust} stored=${subscriber?.destination?.role_arn} />`;
  }

  const fields = (note) => html`
    <fieldset>
      <legend>Where webhooks go</legend>
      ${Object.keys(CHOICES)
        .filter(isOffered)
        .map(
          (one) =>
            html`<${Choice} key=${one} type="radio" name="kind" checked=${kind === one} onChange=${() => setKind(one)}>${CHOICES[one]}<//>`,
        )}
      <${Refused} name="destination" />
    </fieldset>
    ${lost.length > 0 && html`<${Notice}>Saving removes its ${new Intl.ListFormat("en").format(lost)}.<//>`}
    <div key=${kind}>${fieldsOfKind(note)}</div>
    <fieldset>
      <legend>Signature</legend>
      <${Choice} name="asymmetric_signature" defaultChecked=${subscriber?.asymmetric_signature}>
        Add an asymmetric signature<br /><small class="quiet">It is verified with a public key, so the receiver keeps no secret.</small>
      <//>
      <${Refused} name="asymmetric_signature" />
    </fieldset>`;

  return {
    address,
    fields,
    wanted: (form) => ({ ...place(form), asymmetric_signature: form.has("asymmetric_signature") }),
    notYet: new Set(names).size < names.length && "Two headers have the same name.",
  };
}

/** Only what was changed here is sent, so that a change made elsewhere stands. */
export function changesTo(before, wanted) {
  const isChanged = ([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]);
  return Object.fromEntries(Object.entries(wanted).filter(isChanged));
}
