"""A shop that sends its customers webhooks, and has hookledger remind it when a trial ends."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from standardwebhooks import Webhook, WebhookVerificationError

from hookledger import Client

TRIAL = timedelta(days=21)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.plans = {}  # in place of a database
    with Client() as app.state.hooks:
        yield


def hooks(request: Request) -> Client:
    client: Client = request.app.state.hooks
    return client


app = FastAPI(lifespan=lifespan)
Hooks = Annotated[Client, Depends(hooks)]


class Order(BaseModel):
    id: str
    total: int


@app.put("/customers/{customer}")
def sign_up(customer: str, hooks: Hooks) -> None:
    hooks.put_tenant(customer, topics=["orders"])
    if customer not in app.state.plans:
        ends_at = datetime.now(UTC) + TRIAL
        hooks.put_reminder(
            f"trial-{customer}", ends_at, "trial.ended", {"customer": customer}, subscriber="shop"
        )
        app.state.plans[customer] = "trial"


@app.get("/customers/{customer}/plan")
def plan(customer: str) -> str:
    return str(app.state.plans[customer])


@app.post("/customers/{customer}/orders")
def place_order(customer: str, order: Order, hooks: Hooks) -> None:
    hooks.publish("orders", f"{customer}-{order.id}", type="order.placed", data=order, tenant=customer)


@app.get("/customers/{customer}/webhooks")
def open_portal(customer: str, hooks: Hooks) -> RedirectResponse:
    return RedirectResponse(hooks.portal_link(customer, expires_in_seconds=900).url)


@app.post("/hooks")
async def receive(request: Request) -> None:
    try:
        event = Webhook(os.environ["SHOP_SECRET"]).verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401) from None
    if event["type"] == "trial.ended" and not event.get("test"):
        app.state.plans[event["data"]["customer"]] = "free"  # a duplicate does no harm
