// The catalogue of event types, to read.
import { allOf, useLoad } from "./api.js";
import { html } from "./html.js";
import { Loaded, Title } from "./layout.js";

const Json = ({ name, value }) => html`
  <details><summary>${name}</summary><pre tabindex="0">${JSON.stringify(value, null, 2)}</pre></details>
`;

export function Catalogue({ empty }) {
  const types = useLoad("event types", () => allOf("/event-types"), 0);
  return html`
    <${Title}>Event types<//>
    <${Loaded} of=${types}>${(types) => html`
      ${!types.length && html`<p class="quiet empty">${empty}</p>`}
      ${types.map(
        ({ name, description, example, schema }) => html`<section key=${name}>
          <h2>${name}</h2>
          ${description && html`<p>${description}</p>`}
          <${Json} name="Example of its data" value=${example} />
          ${schema && html`<${Json} name="Schema of its data" value=${schema} />`}
        </section>`,
      )}`}<//>
  `;
}
