// One delivery of a run.
import { History, Marks, nextAttempt, RunBody, State, why } from "../parts/deliveries.js";
import { addressFact } from "../parts/destinations.js";
import { html } from "../parts/html.js";
import { Facts, Loaded, Title } from "../parts/layout.js";
import { Back } from "../parts/navigation.js";
import { HeldKeys, Skip } from "../parts/order.js";
import { RedriveOne, Resend, useDelivery } from "../parts/sending.js";
import { addressedRun, deliveryAddress, runAddress, runName, subscriberLink, tenantLink } from "./links.js";

export function Delivery({ ids: [id, subscriber] }) {
  const loaded = useDelivery(id, subscriber);
  const { source: run, delivery } = loaded.data ?? {};
  return html`
    <${Back} to=${runAddress(id)}>${run ? runName(run) : "The run"}<//>
    <div class="heading">
      <${Title} text="Delivery to ${subscriber}">Delivery to ${subscriber} ${run && html`<${State} of=${delivery} /><${Marks} of=${run} />`}<//>
      ${
        run &&
        html`<div class="actions">
          <${RedriveOne} of=${loaded} label="Redrive" title="Redrive to ${subscriber}" verb="Redrive 1 delivery" />
          ${delivery.state === "accepted" && html`<${Resend} of=${loaded} link=${addressedRun} />`}
          <${Skip} of=${loaded} />
        </div>`
      }
    </div>
    <${Loaded} of=${loaded}>${() => html`
      <${HeldKeys} subscriber=${loaded.data.subscriber} around=${loaded.data} link=${(run) => deliveryAddress(run, subscriber)} />
      <section><${Facts} of=${{
        Subscriber: subscriberLink(subscriber),
        ...addressFact(delivery),
        Tenant: tenantLink(delivery.tenant ?? run.tenant),
        Topic: run.topic,
        Type: run.type,
        Why: why(delivery),
        "Next attempt": nextAttempt(delivery),
        "webhook-id": html`<code>${delivery.webhook_id}</code>`,
      }} /></section>
      <section><h2>Attempts</h2><${History} entries=${delivery.history} to=${delivery} /></section>
      <section><h2>Payload</h2><${RunBody} id=${id} to=${loaded.data} /></section>`}<//>
  `;
}
