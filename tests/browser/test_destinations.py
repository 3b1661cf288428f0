"""A customer sets up each kind of destination in the portal and tests it, against real servers."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect
from standardwebhooks import Webhook, WebhookVerificationError

from tests.browser.steps import (
    box,
    button,
    close,
    confirm,
    dialog,
    expect_greyed,
    expect_to_look_right,
    link,
    rows,
    staged,
    subscribe,
    title,
)
from tests.kit.certificates import identity, key_pem, root, server_context, serving
from tests.kit.customer_account import CustomerAccount, enforcing_aws, without_external_id
from tests.kit.oauth import CLIENT_ID, CLIENT_SECRET, authorizing
from tests.kit.processes import ROOT
from tests.kit.sockets import eventually

OAUTH2, TLS = "Send an OAuth2 access token", "Use a client certificate"
CERTIFICATE, KEY, CA = (
    "Client certificate, or blank",
    "Private key of the certificate",
    "Private CA, or blank",
)
KINDS = {"queue": ("An Amazon SQS queue", "Queue ARN"), "bus": ("An Amazon EventBridge bus", "Bus ARN")}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with enforcing_aws(tmp_path_factory.mktemp("aws")) as aws, staged(HOOKLEDGER_AWS_ENDPOINT=aws) as stack:
        stack.aws = aws
        yield stack


def look(page, name):
    """The screen is tall, so that a screenshot has a whole dialog."""
    screens = [(1200, "light")] if "SCREENSHOTS" in os.environ else []  # a narrow one is harder to fit
    for width, scheme in [*screens, (360, "dark")]:
        page.set_viewport_size({"width": width, "height": 1800 if dialog(page).count() else 800})
        page.emulate_media(color_scheme=scheme)
        expect_to_look_right(page, f"destinations-{name}-{width}-{scheme}")


def adding(page, url=None):
    button(page, "Add endpoint").click()
    if url:
        box(page, "URL").fill(url)
    return page


def submit(page):
    dialog(page).locator("button.primary").click()


def add(page):
    """Gives the secret, and opens the endpoint."""
    submit(page)
    expect(button(page, "Copy secret")).to_be_visible()
    secret = dialog(page).locator("pre").text_content()
    link(page, "Open the endpoint").click()
    return secret


def save(page):
    submit(page)
    expect(dialog(page)).to_have_count(0)


def expect_refusal(page, label, said):
    submit(page)
    expect(page.get_by_role("alert")).to_contain_text(said)
    expect(box(page, label)).to_have_accessible_description(re.compile(re.escape(said)))
    expect(box(page, label)).to_be_focused()
    expect(page.get_by_role("alert")).to_be_in_viewport()


def expect_test_event(page, *said):
    confirm(page, "Send test event", "Send")
    for text in said or ["Attempt 1: delivered"]:
        expect(dialog(page)).to_contain_text(text)
    close(page)


def choose_file(page, label, content, name="chosen.pem"):
    with page.expect_file_chooser() as chooser:
        button(page, f"Choose a file: {label}").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def copied(page, name):
    button(page, f"Copy {name}").click()
    expect(button(page, f"Copy {name}").locator("+ span")).to_have_text("Copied.")
    return page.evaluate("navigator.clipboard.readText()")


def examples(page, way):
    """Each language's example on the page, as a function that calls one of its functions."""
    link(page, "Verifying").click()
    link(page, way).click()
    expect(link(page, way)).to_have_attribute("aria-current", "true")
    look(page, way.replace(" ", "-"))
    python = {}
    exec(copied(page, "example"), python)
    link(page, "JavaScript").click()
    expect(page.locator("pre").last).to_contain_text("npm install")
    source = copied(page, "example")

    def javascript(name, *arguments):
        name = re.sub(r"_(\w)", lambda found: found[1].upper(), name)
        program = f"{source}\nconsole.log(JSON.stringify({name}(...{json.dumps(arguments)})));"
        command = ["node", "--input-type=module"]
        ran = subprocess.run(
            command, input=program, cwd=ROOT / ".tools/typescript", capture_output=True, encoding="utf-8"
        )
        if "No matching signature" in ran.stderr:
            raise WebhookVerificationError
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    return lambda name, *arguments: python[name](*arguments), javascript


def test_oauth2_by_secret_is_set_up_found_wrong_mended_and_kept_by_an_edit(portal, customer):
    with authorizing() as server:
        page = adding(portal(customer), server.url())
        expect(box(page, "Token URL")).to_have_count(0)
        page.get_by_label(OAUTH2).check()
        box(page, "Token URL").fill(server.url("/token"))
        box(page, "Client ID").fill(CLIENT_ID)
        box(page, "Client secret").fill("********")
        expect_refusal(page, "Client secret", "The client secret has stars in place of a hidden part.")
        look(page, "oauth2-form")
        box(page, "Client secret").fill("wrong")
        add(page)
        expect_test_event(page, "No access token came from your token server", "answered 401")

        button(page, "Edit").click()
        button(page, "Change the OAuth2 credentials").click()
        expect(box(page, "Client ID")).to_have_value(CLIENT_ID)
        expect(box(page, "Client secret")).to_have_value("")
        box(page, "Client secret").fill(f" {CLIENT_SECRET} ")
        page.get_by_label("Send the secret in the body").check()
        box(page, "Scope, or blank").fill("hooks:read")
        save(page)

        button(page, "Edit").click()
        box(page, "URL").fill(server.url("/moved"))
        with page.expect_request(lambda request: request.method == "PUT") as put:
            save(page)
        assert put.value.post_data_json == {"url": server.url("/moved")}
        expect_test_event(page)
    assert [one.path for one in server.accepted] == ["/moved"]
    assert b"client_secret=" in server.asked[-1].body
    assert b"scope=hooks%3Aread" in server.asked[-1].body
    assert "s3cret" not in page.content()


def test_oauth2_by_a_private_key_from_a_file(portal, customer):
    key = ec.generate_private_key(ec.SECP256R1())
    label = "Private key of the client"
    with authorizing() as server:
        server.public_keys["2027"] = key.public_key()
        page = adding(portal(customer), server.url())
        page.get_by_label(OAUTH2).check()
        box(page, "Token URL").fill(server.url("/token"))
        box(page, "Client ID").fill(CLIENT_ID)
        box(page, "Client secret").fill("typed before the choice was changed")
        page.get_by_label("The client signs a JWT").check()
        choose_file(page, label, b"\x30\x82\x04\xa4", "client.p12")
        expect(dialog(page)).to_contain_text("client.p12 is not in PEM")
        box(page, label).fill(key_pem(key, password=b"open sesame"))
        expect_refusal(page, label, "The private key is encrypted")
        choose_file(page, label, key_pem(key).replace("\n", "\r\n").encode("utf-16"))
        expect(box(page, label)).to_have_value(key_pem(key))
        box(page, "Key ID, or blank").fill("2027")
        add(page)
        expect(page.locator("dl")).to_contain_text("by private key")
        expect_test_event(page)
    assert len(server.accepted) == 1


def test_a_client_certificate_and_a_private_ca(portal, visit, stack, customer):
    authority, now = trustme.CA(), datetime.now(UTC)
    good = identity(authority, not_after=now + timedelta(days=10, hours=1))
    expired = identity(authority, not_before=now - timedelta(days=9), not_after=now - timedelta(days=1))
    with serving(context=server_context(authority, demands=authority)) as server:
        page = adding(portal(customer), server.url())
        page.get_by_label(TLS).check()
        box(page, CA).fill("junk")
        expect_refusal(page, CA, "The private CA must be whole PEM")
        choose_file(page, CA, root(authority)["ca"].encode("utf-8-sig"))
        expect(box(page, CA)).to_have_value(root(authority)["ca"])
        add(page)
        expect_test_event(page, "The secure connection failed", "demands a client certificate")

        button(page, "Edit").click()
        button(page, "Change the TLS settings").click()
        box(page, CERTIFICATE).fill(expired["certificate"])
        box(page, KEY).fill(expired["private_key"])
        expect_refusal(page, CERTIFICATE, "The client certificate expired at ")
        box(page, CERTIFICATE).fill(good["certificate"])
        expect_refusal(page, KEY, "The private key is not the key of this certificate.")
        look(page, "tls-form")
        box(page, KEY).fill(good["private_key"])
        save(page)
        expect_test_event(page)
    assert [one.client for one in server.requests] == ["sender"]

    (endpoint,) = stack.client.subscribers(tenant=customer)
    for one in (page, visit(f"#/subscribers/{endpoint.id}")):
        expect(one.locator("main")).to_contain_text("Its client certificate expires in 10 days")
        expect(one.locator("dl")).to_contain_text("Client certificateValid until")
    look(page, "tls-endpoint")
    for days, warnings in [(11, ["Its client certificate expired on"]), (-30, [])]:
        page.clock.set_fixed_time(now + timedelta(days=days))
        page.reload()
        expect(page.locator("dl")).to_be_visible()
        found = page.locator(".notice", has_text="Its client certificate")
        expect(found).to_have_text([re.compile(one) for one in warnings])


def test_a_move_to_another_origin_asks_for_the_credentials_again(portal, stack, customer):
    with authorizing() as first, authorizing() as second:
        tls = identity(trustme.CA())
        subscribe(stack, customer, tenant=customer, url=first.url(), oauth2=first.oauth2(), tls=tls)
        page = portal(customer)
        link(page, first.url()).click()
        button(page, "Edit").click()
        box(page, "URL").fill(second.url())
        expect(dialog(page)).to_contain_text("so the OAuth2 credentials are not carried over")
        box(page, "Token URL").fill(second.url("/token"))
        box(page, "Client secret").fill(CLIENT_SECRET)
        expect_refusal(page, KEY, "The private key is required with a certificate.")
        page.get_by_label(TLS).uncheck()
        expect(dialog(page)).to_contain_text("Saving removes the TLS settings.")
        save(page)
        expect_test_event(page)
    assert (len(first.asked), len(second.accepted), stack.client.subscriber(customer).tls) == (0, 1, None)


def test_an_asymmetric_signature_verifies_with_what_the_page_gives(portal, stack, customer):
    page = adding(portal(customer), f"{stack.receiver_url}/{customer}")
    page.get_by_label("Add an asymmetric signature").check()
    add(page)
    endpoint_id = page.locator("dl code").text_content()
    expect_test_event(page)
    (request,) = stack.received[customer]
    languages = examples(page, "With a public key")
    expect(page.locator("main")).to_contain_text(f"has the ID {endpoint_id}")
    given = copied(page, "public keys").split(), dict(request.headers), request.body.decode()
    for call in languages:
        assert call("verified", endpoint_id, *given)["test"] is True
        with pytest.raises(WebhookVerificationError):
            call("verified", "another", *given)


@pytest.mark.parametrize("kind", KINDS)
def test_a_queue_or_a_bus_through_a_role_made_from_what_the_form_gives(portal, stack, customer, kind):
    account, (choice, label) = CustomerAccount(stack.aws), KINDS[kind]
    arn = getattr(account, kind)()
    page = adding(portal(customer))
    page.get_by_label(choice).check()
    expect(page.get_by_label(OAUTH2)).to_have_count(0)
    trust = json.loads(copied(page, "trust policy"))
    box(page, label).fill("https://sqs.us-east-1.amazonaws.com/123456789012/orders")
    box(page, "Role ARN").fill(f"arn:aws:iam::{account.number}:role/webhooks")
    expect_refusal(page, label, "ARN, not its URL")
    box(page, label).fill(f" {arn} ")
    expect_refusal(page, "Role ARN", "The role could not be assumed. Check that it exists")
    account.role(without_external_id(trust))
    expect_refusal(page, "Role ARN", "The role can be assumed without your external id")
    look(page, f"{kind}-form")
    permission = copied(page, "permission")
    account.role(trust, actions=["s3:GetObject"])
    secret = add(page)
    expect(title(page)).to_contain_text(f"{choice.removeprefix('An Amazon ')} orders")
    expect(page.locator("dl")).to_contain_text(arn)
    expect_test_event(page, "AWS answered 403", "Check that the role may send there")
    account.aws("iam").put_role_policy(RoleName="webhooks", PolicyName="send", PolicyDocument=permission)
    expect_test_event(page)
    look(page, f"{kind}-endpoint")

    data = "Zürich 🚚 \uffff"  # which a queue takes only in base64
    stack.client.wait(
        stack.client.publish(customer, "k", 1, "t", data, tenant=customer).id, timeout=60, interval=0.05
    )
    received = []
    eventually(lambda: received.extend(account.received(arn)) or len(received) == 2)
    for call in examples(page, "From a queue or a bus"):
        assert data in [call(f"from_{kind}", secret, one)["data"] for one in received]
        with pytest.raises(WebhookVerificationError):
            call(f"from_{kind}", "whsec_b3RoZXI=", received[0])


def test_queues_and_buses_are_not_offered_where_they_are_turned_off(new_tab):
    with staged(AWS_ENDPOINT_URL="") as plain:
        page = new_tab()
        page.goto(plain.client.portal_link(plain.client.put_tenant("acme").id).url)
        with page.expect_response("**/trust-policy") as answer:
            adding(page)
        answer.value.finished()
        box(page, "URL").fill(plain.receiver_url)
        kinds = page.get_by_role("group", name="Where webhooks go").locator("label")
        expect(kinds).to_have_text(["A web address", "Polling: a program fetches them"])


def test_polling_is_tested_in_the_page_and_its_commands_work(portal, stack, customer):
    page = adding(portal(customer))
    page.get_by_label("Polling: a program").check()
    expect(page.get_by_label("Most requests")).to_have_count(0)
    secret = add(page)
    confirm(page, "Send test event", "Send")
    expect(dialog(page)).to_contain_text("Waiting to be polled")
    button(page, "Poll and acknowledge it").click()
    expect(dialog(page)).to_contain_text("Attempt 1: delivered (acknowledged)")
    head, _, body = copied(page, "webhook").partition("\n\n")
    assert Webhook(secret).verify(body, dict(one.split(": ") for one in head.splitlines()))["test"]
    look(page, "poll-test")
    close(page)

    def run(command):
        key = stack.client.create_key("poller", "operate", tenant=customer).key
        env = {"PATH": os.environ["PATH"], "API_KEY": key}
        return json.loads(subprocess.run(["sh", "-c", command], env=env, capture_output=True).stdout)

    stack.client.publish(customer, "k", 1, "order.paid", {}, tenant=customer)
    expect(rows(page, "Waiting or failed")).to_contain_text("Waiting to be polled")
    look(page, "poll-endpoint")
    poll, ack = copied(page, "poll command"), copied(page, "acknowledge command")
    (offer,) = eventually(lambda: run(poll.replace('seconds": 60', 'seconds": 1'))["items"])
    assert eventually(lambda: run(poll)["items"])[0]["webhook_id"] == offer["webhook_id"]
    rows(page, "Waiting or failed").get_by_role("link").click()
    expect(page.locator(".notice")).to_contain_text("not acknowledged in time. Acknowledge each webhook")
    expect_greyed(page, "Send again", "It is waiting to be polled already.")
    assert run(ack.replace("WEBHOOK_ID", offer["webhook_id"]))["accepted"] == [offer["webhook_id"]]
    expect(title(page)).to_contain_text("delivered")
    link(page, "Endpoints").first.click()
    expect(rows(page, "Your endpoints")).to_contain_text("Polling ")
    assert "poll:" not in page.locator("main").text_content()


def test_a_test_in_the_page_leaves_real_webhooks_to_the_program(portal, stack, customer):
    client = stack.client
    client.put_subscriber(customer, tenant=customer, destination={"type": "poll"})
    run = client.publish(customer, "k", 1, "order.paid", {}, tenant=customer, guarantee="at_most_once").id
    page = portal(customer)
    link(page, f"Polling {customer}").click()
    expect(rows(page, "Waiting or failed")).to_have_count(1)
    confirm(page, "Send test event", "Send")
    button(page, "Poll and acknowledge it").click()
    expect(dialog(page)).to_contain_text("It has been acknowledged.")
    (offer,) = eventually(lambda: client.poll(customer).items)  # which would never be offered twice
    assert offer.webhook_id == client.delivery(run, customer).webhook_id


def test_the_console_shows_external_ids_and_changes_a_destination(visit, stack, customer):
    client, account = stack.client, CustomerAccount(stack.aws)
    subscribe(stack, customer, tenant=customer, headers={"X-Token": "t"})
    own, theirs = client.status().external_id, client.tenant(customer).external_id
    page = visit()
    expect(page.locator("main")).to_contain_text(f"external ID {own}")
    look(page, "console-overview")
    page.goto(f"{stack.console}#/tenants/{customer}")
    expect(page.locator("dl")).to_contain_text(theirs)

    link(page, customer).first.click()
    button(page, "Destination").click()
    page.get_by_label("An Amazon SQS queue").check()
    expect(dialog(page)).to_contain_text("Saving removes its headers.")
    box(page, "Queue ARN").fill(account.queue())
    box(page, "Role ARN").fill(account.role(json.loads(copied(page, "trust policy"))))
    save(page)
    expect_test_event(page, "Attempt 1: accepted")

    button(page, "Destination").click()
    page.get_by_label("Polling: a program").check()
    save(page)
    client.publish(customer, "k", 1, "order.paid", {}, tenant=customer)
    expect(rows(page, "Outstanding deliveries")).to_contain_text("Waiting to be polled")
    link(page, "Subscribers").first.click()
    expect(rows(page, "Subscribers").filter(has_text=customer)).to_contain_text("Polling")
