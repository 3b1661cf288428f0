"""oauthlib's token server on loopback, and beside it a receiver that takes only its tokens.

with authorizing() as server:
    subscriber = {"url": server.url(), "oauth2": server.oauth2()}
"""

import base64
import contextlib
import json
from types import SimpleNamespace
from urllib.parse import unquote_plus

import jwt
from oauthlib.oauth2 import BackendApplicationServer, RequestValidator

from tests.kit.certificates import serving

CLIENT_ID, CLIENT_SECRET = "our client:1", "s3cret +/%&=é of the client"
SCOPES = {"hooks:write", "hooks:read"}
JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class _Validator(RequestValidator):
    def __init__(self, server):
        self.server, self.seen_ids = server, set()

    def authenticate_client(self, request):
        basic = request.headers.get("authorization", "").removeprefix("Basic ")
        form = dict(request.decoded_body)
        if basic:
            client_id, secret = map(unquote_plus, base64.b64decode(basic).decode().split(":"))
        else:
            client_id, secret = form.get("client_id"), form.get("client_secret")
        request.client = SimpleNamespace(client_id=client_id)
        if form.get("client_assertion_type") == JWT_BEARER:
            return self._is_signed_by(client_id, form["client_assertion"], request.uri)
        return secret is not None and self.server.secrets.get(client_id) == secret

    def _is_signed_by(self, client_id, assertion, token_url):
        try:
            claims = jwt.decode(
                assertion,
                self.server.public_keys[jwt.get_unverified_header(assertion).get("kid")],
                ["RS256", "ES256", "ES384", "ES512", "EdDSA"],
                {"require": ["exp", "jti", "sub"]},
                audience=token_url,
                issuer=client_id,
                subject=client_id,
            )
        except (jwt.PyJWTError, KeyError):
            return False
        is_new = claims["jti"] not in self.seen_ids
        self.seen_ids.add(claims["jti"])
        return is_new

    def validate_grant_type(self, client_id, grant_type, client, request):
        return grant_type == "client_credentials"

    def get_default_scopes(self, client_id, request):
        return ["hooks:write"]

    def validate_scopes(self, client_id, scopes, client, request):
        return set(scopes) <= SCOPES

    def save_bearer_token(self, token, request):
        self.server.issued.append(token["access_token"])
        self.server.valid.add(token["access_token"])


class Authorizer:
    """`/token` is the token URL, and any other path is the receiver."""

    def __init__(self, expires_in):
        self.secrets = {CLIENT_ID: CLIENT_SECRET}
        self.public_keys = {}  # by `kid`, which may be None
        self.issued, self.valid = [], set()  # `valid.clear()` revokes them all
        self.asked, self.accepted, self.refused = [], [], []  # requests
        self.token_answer = None  # these two stand in for the server's own, if they are set
        self.hook_answer = None
        self.served = None
        self._server = BackendApplicationServer(_Validator(self), token_expires_in=expires_in)

    def url(self, path="/in", host="127.0.0.1"):
        return self.served.url(path, host)

    def oauth2(self, **fields):
        proof = {} if "private_key" in fields else {"client_secret": CLIENT_SECRET}
        return {"token_url": self.url("/token"), "client_id": CLIENT_ID, **proof, **fields}

    def answer(self, request):
        if request.path.startswith("/token"):
            self.asked.append(request)
            return (self.token_answer or self.grant)(request)
        return (self.hook_answer or self.receive)(request)

    def grant(self, request):
        url = f"{self.served.scheme}://{request.headers['host']}{request.path.partition('?')[0]}"
        headers, body, status = self._server.create_token_response(
            url, "POST", request.body.decode(), request.headers
        )
        return status, headers, body.encode()

    def receive(self, request):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme == "Bearer" and token in self.valid:
            self.accepted.append(request)
            return 200, {}, b""
        self.refused.append(request)
        return 401, {"www-authenticate": "Bearer"}, json.dumps({"invalid_token": token}).encode()


@contextlib.contextmanager
def authorizing(expires_in=3600, context=None):
    """`context` is for HTTPS, from `certificates.server_context`."""
    server = Authorizer(expires_in)
    with serving(server.answer, context) as server.served:
        yield server
