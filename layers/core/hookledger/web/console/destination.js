// Changing where a subscriber's webhooks go, and its credentials.
import { Action, Confirm } from "../parts/action.js";
import { call, path } from "../parts/api.js";
import { changesTo, useDestination } from "../parts/destination-form.js";
import { html } from "../parts/html.js";

function DestinationForm({ subscriber }) {
  const { fields, wanted, notYet } = useDestination(subscriber);
  async function save(form) {
    await call("PUT", path`/subscribers/${subscriber.id}`, changesTo(subscriber, wanted(form)));
  }
  return html`<${Confirm} verb="Save" act=${save} notYet=${notYet}>${fields()}<//>`;
}

/** `of` is the loaded subscriber. */
export const ChangeDestination = ({ of }) => html`
  <${Action} label="Destination" title="Change the destination of ${of.data.id}" wide of=${of} same=${(now) => now.created_at + now.url}>
    <${DestinationForm} subscriber=${of.data} />
  <//>
`;
