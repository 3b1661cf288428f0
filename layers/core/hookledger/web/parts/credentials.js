// The parts of a form that say how a request proves who sends it: headers, OAuth2 and TLS.
// A secret can never be read back, so each part is kept as it is stored, or is replaced as a whole.
import { Field, Pem, Refused, typedUnder } from "./fields.js";
import { time } from "./format.js";
import { html, useLayoutEffect, useRef, useState } from "./html.js";
import { Choice, Notice } from "./layout.js";

/** With null for `rows`, the stored ones are kept. */
export function Headers({ stored, rows, setRows }) {
  const row = (name = "") => ({ key: Math.random(), name, value: "" });
  const edit = (key, field) => (event) =>
    setRows(rows.map((one) => (one.key === key ? { ...one, [field]: event.target.value } : one)));
  const [fieldset, wanted] = [useRef(), useRef()];
  function add() {
    wanted.current = rows ? ".header:last-of-type input" : ".header input + input";
    setRows(rows ? [...rows, row()] : stored.map((name) => row(name)));
  }
  useLayoutEffect(() => {
    if (wanted.current) fieldset.current.querySelector(wanted.current).focus();
    wanted.current = null;
  });
  return html`<fieldset ref=${fieldset}>
    <legend>Headers to send with each request</legend>
    ${!rows && html`<p>${stored.join(", ")} <span class="quiet">(their values are hidden)</span></p>`}
    <div>${rows?.map(
      ({ key, name, value }, n) => html`<div class="header" key=${key}>
        <input aria-label="Name of header ${n + 1}" placeholder="Name" required value=${name} onInput=${edit(key, "name")} autocapitalize="off" />
        <input aria-label="Value of header ${n + 1}" placeholder="Value" required value=${value} onInput=${edit(key, "value")} autocapitalize="off" autocomplete="off" />
        <button type="button" aria-label="Remove header ${n + 1}" onClick=${() => setRows(rows.filter((one) => one.key !== key))}>✕</button>
      </div>`,
    )}</div>
    <button type="button" onClick=${add}>${rows ? "Add a header" : "Replace the headers"}</button>
    <${Refused} name="headers" />
  </fieldset>`;
}

/**
 * Its fields are in the form only while it is being given, and `credentialIn` goes by that.
 * `summary` tells of any stored one, and `secret` names its hidden part. `what` is its name in a sentence.
 */
function Credential({ name, label, what, summary, secret, hasMoved, children }) {
  const [isOn, setOn] = useState(Boolean(summary));
  const [isChanging, setChanging] = useState(false);
  const group = useRef();
  useLayoutEffect(
    () => void (isChanging && group.current.querySelector(".field :is(input, textarea)")?.focus()),
    [isChanging],
  );
  function content() {
    if (!isOn) return summary && html`<${Notice}>Saving removes ${what}.<//>`;
    if (!summary) return children;
    const why = hasMoved
      ? `The address is on another host now, so ${what} are not carried over. Enter them again, or untick the box.`
      : secret && `The ${secret} is never shown, so enter it again.`;
    if (hasMoved || isChanging) return html`${why && html`<${Notice}>${why}<//>`}${children}`;
    return html`<p>${summary}</p><button type="button" onClick=${() => setChanging(true)}>Change ${what}</button>`;
  }
  return html`<div ref=${group}>
    <${Choice} name=${name} checked=${isOn} onChange=${() => setOn(!isOn)}>${label}<//>
    <div class="under">${content()}<${Refused} name=${name} /></div>
  </div>`;
}

/** What a request says of it: null to remove it, and nothing to keep what is stored. */
export function credentialIn(form, name, stored) {
  if (!form.has(name)) return stored ? null : undefined;
  return [...form.keys()].some((one) => one.startsWith(`${name}.`)) ? typedUnder(form, name) : undefined;
}

export function OAuth2({ stored, hasMoved }) {
  const [isByKey, setByKey] = useState(Boolean(stored?.private_key));
  const text = (name) => ({ name: `oauth2.${name}`, defaultValue: stored?.[name] ?? "", autocomplete: "off" });
  const secret = stored?.private_key ? "private key" : "secret";
  const summary = stored && `The client ${stored.client_id} at ${stored.token_url}. Its ${secret} is kept.`;
  return html`<${Credential} name="oauth2" label="Send an OAuth2 access token" what="the OAuth2 credentials" summary=${summary} secret=${secret} hasMoved=${hasMoved}>
    <${Field} label="Token URL" type="url" required placeholder="https://example.com/oauth/token" ...${text("token_url")}
      hint="Tokens are fetched from it with the client credentials grant." />
    <${Field} label="Client ID" required ...${text("client_id")} />
    <${Choice} type="radio" name="proof" checked=${!isByKey} onChange=${() => setByKey(false)}>The client has a secret<//>
    <${Choice} type="radio" name="proof" checked=${isByKey} onChange=${() => setByKey(true)}>The client signs a JWT with its private key<//>
    ${
      isByKey
        ? html`<${Pem} key="key" label="Private key of the client" name="oauth2.private_key" required />
            <${Field} key="id" label="Key ID, or blank" ...${text("key_id")} />`
        : html`<${Field} key="secret" label="Client secret" name="oauth2.client_secret" type="password" required autocomplete="new-password" />
            <${Choice} key="method" name="oauth2.method" value="post" defaultChecked=${stored?.method === "post"}>Send the secret in the body, in place of HTTP Basic<//>`
    }
    <div class="fields">
      <${Field} label="Scope, or blank" ...${text("scope")} />
      <${Field} label="Audience, or blank" ...${text("audience")} />
    </div>
  <//>`;
}

export function Tls({ stored, hasMoved }) {
  const summary =
    stored &&
    html`${stored.certificate && html`The client certificate is kept. It is valid until ${time(stored.expires_at)}. `}${stored.ca && "The private CA is kept."}`;
  return html`<${Credential} name="tls" label="Use a client certificate (mutual TLS) or a private CA" what="the TLS settings" summary=${summary} secret=${stored?.private_key && "private key"} hasMoved=${hasMoved}>
    <${Pem} label="Client certificate, or blank" name="tls.certificate" defaultValue=${stored?.certificate ?? ""} hint="Put any intermediates after it." />
    <${Pem} label="Private key of the certificate" name="tls.private_key" hint="It must have no passphrase." />
    <${Pem} label="Private CA, or blank" name="tls.ca" defaultValue=${stored?.ca ?? ""} hint="Give it if no public CA signed the server's certificate." />
  <//>`;
}
