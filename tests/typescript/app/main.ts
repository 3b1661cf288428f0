// Publishes, schedules and reads, giving only the fields that the API needs.
import createClient from "openapi-fetch";
import type { components, paths } from "./hookledger.js";

const api = createClient<paths>({
  baseUrl: process.env.HOOKLEDGER_URL,
  headers: { authorization: `Bearer ${process.env.HOOKLEDGER_API_KEY}` },
});

function ok<T>({ data, error }: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

const byId = (id: string) => ({ path: { id } });

const subscriber = { url: process.argv[2], topics: ["orders"], ordered: true };
ok(await api.PUT("/v1/subscribers/{id}", { params: byId("acme"), body: subscriber }));

const event = { topic: "orders", key: "o-1", type: "order.paid", data: { total: 120 } };
let run = ok(await api.POST("/v1/events", { body: event }));
while (run.state !== "finished") {
  await new Promise((resolve) => setTimeout(resolve, 50));
  run = ok(await api.GET("/v1/runs/{id}", { params: byId(run.id) }));
}
const events = ok(await api.POST("/v1/events/batch", { body: { events: [event] } }));
const deliveries = ok(await api.GET("/v1/runs/{id}/deliveries", { params: byId(run.id) }));
const redriven = ok(await api.POST("/v1/runs/{id}/redrive", { params: byId(run.id), body: {} }));

const reminder = { due_at: "2090-01-21T09:00:00Z", type: "renewal.due", data: {}, subscriber: "acme" };
ok(await api.PUT("/v1/reminders/{id}", { params: byId("renew"), body: reminder }));
ok(await api.POST("/v1/reminders/batch", { body: { reminders: [{ id: "other", ...reminder }] } }));
ok(await api.POST("/v1/reminders/{id}/move", { params: byId("renew"), body: { due_at: "2091-01-21T09:00:00Z" } }));
const reminders = ok(await api.GET("/v1/reminders", { params: { query: { state: "pending" } } }));

// @ts-expect-error: a field with no default is still required
const refused = await api.POST("/v1/events", { body: { topic: "orders", key: "o-2", data: {} } });

console.log(
  JSON.stringify({
    version: run.version,
    repeated: events.items.map((result) => result.status),
    deliveries: deliveries.items.map((delivery) => [delivery.subscriber, delivery.state]),
    redriven: redriven.count,
    reminders: Object.fromEntries(reminders.items.map((one) => [one.id, one.due_at])),
    refused: refused.error?.detail,
  }),
);
