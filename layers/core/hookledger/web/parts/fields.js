// Fields of a dialog's form, each with its hint and with the refusal that is about it.
import { useRefusalOf } from "./action.js";
import { html, useRef, useState } from "./html.js";
import { Failure } from "./layout.js";

const LARGEST_PEM_FILE = 1_000_000; // far above what the API takes, and only so that a wrong file is not read

/** For a refusal that is about this field of the API, and so about no one control of a group. */
export const Refused = ({ name }) => html`<div class="field"><${Failure} error=${useRefusalOf(name)} /></div>`;

/** `name` is the API's name for it. The control is an `input`, unless `as` names another. */
export function Field({ label, name, hint, as = "input", control, children, ...attributes }) {
  return html`<div class="field">
    <label>${label}<${as} ref=${control} name=${name} aria-describedby="about-${name}" autocapitalize="off" spellcheck=${false} ...${attributes} /></label>
    ${children}
    <div id="about-${name}">${hint && html`<small class="quiet">${hint}</small>`}<${Failure} error=${useRefusalOf(name)} /></div>
  </div>`;
}

/** Unlike `file.text()`, this follows a byte order mark, as Windows saves some text in UTF-16. */
const textOf = (file) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result ?? "");
    reader.readAsText(file);
  });

/** A certificate or a key, which is pasted or is read from a file. */
export function Pem({ label, ...field }) {
  const [box, chooser] = [useRef(), useRef()];
  const [wrongFile, setWrongFile] = useState();
  async function read({ target }) {
    const [file] = target.files;
    if (!file) return;
    const text = file.size <= LARGEST_PEM_FILE ? await textOf(file) : "";
    const isPem = text.includes("-----BEGIN ");
    if (isPem) box.current.value = text;
    setWrongFile(!isPem && file.name);
    target.value = ""; // so that the same file can be chosen again
  }
  return html`<${Field} label=${label} as="textarea" control=${box} class="pem" rows="3" autocomplete="off"
    placeholder="-----BEGIN …" onInput=${() => setWrongFile()} ...${field}>
    <input ref=${chooser} type="file" hidden onChange=${read} />
    <button type="button" aria-label="Choose a file: ${label}" onClick=${() => chooser.current.click()}>Choose a file</button>
    ${wrongFile && html`<p class="notice bad" role="status">${wrongFile} is not in PEM, which is text with a line that starts with -----BEGIN. Convert a .p12, .pfx or .der file first.</p>`}
  <//>`;
}

/** What was typed in each field under `prefix`, such as `tls`, without those that were left blank. */
export function typedUnder(form, prefix) {
  const fields = [...form].filter(([name, value]) => name.startsWith(`${prefix}.`) && value.trim());
  return Object.fromEntries(fields.map(([name, value]) => [name.slice(prefix.length + 1), value.trim()]));
}
