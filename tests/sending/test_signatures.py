"""Signatures are those of Standard Webhooks."""

import base64
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

from hookledger.model import signing
from hookledger.model.times import SECOND

secrets = st.binary(min_size=24, max_size=64).map(lambda key: "whsec_" + base64.b64encode(key).decode())


@given(st.lists(secrets, min_size=1, max_size=2), st.binary())
def test_the_official_library_verifies_each_secrets_signature_and_no_other_body(keys, body):
    now = int(time.time() * SECOND)
    headers = signing.signed_headers(keys, "msg_1", now, body)
    for key in keys:
        assert signing.is_secret(key)
        assert signing.is_signed([key], headers, body, now)
        assert not signing.is_signed([key], headers, body + b" ", now)
        Webhook(key).verify(body, headers, json_parse=False)
        with pytest.raises(WebhookVerificationError):
            Webhook(key).verify(body + b" ", headers, json_parse=False)
