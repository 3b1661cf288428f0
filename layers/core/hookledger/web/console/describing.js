// A subscriber's description and metadata.
import { Action } from "../parts/action.js";
import { call, path } from "../parts/api.js";
import { refusal } from "../parts/errors.js";
import { html } from "../parts/html.js";
import { operatorMay } from "../parts/site.js";

export const metadataLines = ({ metadata }) =>
  Object.entries(metadata)
    .map(([name, value]) => `${name}: ${value}`)
    .join("\n");

function parsed(text) {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch {
    throw refusal("metadata", 'The metadata must be JSON, such as {"plan": "gold"}.');
  }
}

/** `of` is the loaded subscriber. Its metadata is not for a tenant's key. */
export function Describe({ of }) {
  const { id, description, metadata } = of.data;
  async function save(form) {
    const more = form.has("metadata") && { metadata: parsed(form.get("metadata")) };
    await call("PUT", path`/subscribers/${id}`, { description: form.get("description").trim(), ...more });
  }
  return html`<${Action} label="Describe" title="Describe ${id}" verb="Save" of=${of} act=${save}
    same=${(now) => JSON.stringify([now.created_at, now.description, now.metadata])}>
    <label>Description, which its tenant can see and change<textarea name="description" rows="3" defaultValue=${description ?? ""} /></label>
    ${
      operatorMay("operate") &&
      html`<label>Metadata, as a JSON object of strings. Its tenant cannot see it
        <textarea name="metadata" rows="4" autocapitalize="off" defaultValue=${Object.keys(metadata).length ? JSON.stringify(metadata, null, 2) : ""} />
      </label>`
    }
  <//>`;
}
