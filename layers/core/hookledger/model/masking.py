"""Hiding the credentials that a URL can hold, and those that a receiver's reply can quote."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from hookledger.model.signing import SECRET_PREFIX
from hookledger.model.subscriber import Subscriber

SHORTEST_QUOTED = 4  # a shorter value, as in `?v=2`, is no credential, and would be found in any text
SHORTEST_UNRECORDED = 8  # what is taken out of a record is lost to every key, so it must be no common word

_URL = re.compile(r"(?P<origin>[^/?#]*/*[^/?#]*)(?P<path>[^?#]*)(?P<query>\?[^#]*)?(?P<fragment>#.*)?", re.S)
# Some services put the credential in the path, so only what reads as words and short numbers is shown.
_WORD = r"[a-z]{0,20}[0-9]{0,6}"
_CAPITALISED = r"(?=[A-Za-z]{0,3}[AEIOUaeiouy])[A-Z][a-z]{2,12}"
_CAMEL_CASE = rf"([A-Z]{{1,8}}|[a-z]{{0,12}}({_CAPITALISED}){{1,5}})[0-9]{{0,3}}(\.[a-z]{{2,4}})?"
_PLAIN = re.compile(rf"(?![0-9a-f-]{{16}})({_WORD}([-_.]{_WORD})*|{_CAMEL_CASE})")
_QUOTED_URL = re.compile(r"(https?:)?\\?/[^\s\"'<>]+|\?[^\s\"'<>]+", re.I)


def _secret_spans(url: str) -> Iterator[tuple[int, int]]:
    """Each part of the path that looks like a token, each value of the query, and the fragment."""
    parts = _URL.fullmatch(url)
    assert parts is not None
    for segment in re.compile(r"[^/]+").finditer(url, *parts.span("path")):
        if not _PLAIN.fullmatch(segment[0]):
            yield segment.span()
    if parts["query"]:
        # A parameter with no value may be the token itself, and base64 may end in `=`.
        parameters = re.compile(r"(?:[^&=]*=(?=[^&=]))?([^&]+)")
        yield from (
            one.span(1) for one in parameters.finditer(url, parts.start("query") + 1, parts.end("query"))
        )
    if parts["fragment"]:
        yield parts.start("fragment") + 1, len(url)


def masked_url(url: str, mask: str) -> str:
    return _replaced(url, _secret_spans(url), mask)


def secrets_of(subscriber: Subscriber, *, with_url: bool) -> set[str]:
    """What its receiver knows, and so may repeat. `Bearer x` can be repeated as `x`."""
    values = {subscriber.secret, *(one.secret for one in subscriber.previous_secrets)}
    for value in subscriber.headers.values():
        values |= {value, *re.split(r"[ ;,=]", value)[1:]}
    if subscriber.legacy_signature:
        values.add(subscriber.legacy_signature.secret)
    if (oauth2 := subscriber.oauth2) and oauth2.client_secret:
        values |= {oauth2.client_secret, quote_plus(oauth2.client_secret), oauth2.basic}
    if subscriber.token:
        values.add(subscriber.token.value)
    if with_url:
        urls = [subscriber.url, oauth2.token_url] if oauth2 else [subscriber.url]
        in_url = [url[start:end] for url in urls for start, end in _secret_spans(url)]
        values.update(in_url, map(unquote, in_url), map(unquote_plus, in_url))
    return _as_quoted(values)


def without(text: str, secrets: Iterable[str], mask: str) -> str:
    """For what is made for a request, such as a token, and so is known to no reader."""
    return masked_text(text, _as_quoted(secrets), mask, with_urls=False)


def _as_quoted(values: Iterable[str]) -> set[str]:
    return {spelling for value in values if len(value) >= SHORTEST_QUOTED for spelling in _spellings(value)}


def _spellings(value: str) -> set[str]:
    in_json = json.dumps(value)[1:-1]
    return {value, in_json, in_json.replace("/", "\\/"), html.escape(value), quote(value, safe="")}


def masked_text(text: str, secrets: Iterable[str], mask: str, *, with_urls: bool) -> str:
    """`with_urls` masks any URL that it quotes too, which may be one that the subscriber had before."""
    spans = []
    for secret in secrets:
        start = -1
        while (start := text.find(secret[:SHORTEST_QUOTED], start + 1)) >= 0:
            was_cut = text.endswith("…") and secret.startswith(text[start:-1])
            if was_cut or text.startswith(secret, start):
                spans.append((start, len(text) - 1 if was_cut else start + len(secret)))
    for url in _QUOTED_URL.finditer(text) if with_urls else ():
        origin = "" if url[1] else "https://host"
        shift = url.start() - len(origin)
        spans += [(max(start + shift, 0), end + shift) for start, end in _secret_spans(origin + url[0])]
    return _replaced(text, spans, mask)


def fit_to_record(excerpt: str, subscriber: Subscriber, mask: str) -> str:
    """Once a header or a secret has been replaced, no reader could tell which words it was."""
    has_more_secrets = subscriber.headers or subscriber.legacy_signature or subscriber.oauth2
    if not has_more_secrets and SECRET_PREFIX not in excerpt:
        return excerpt
    secrets = [one for one in secrets_of(subscriber, with_url=False) if len(one) >= SHORTEST_UNRECORDED]
    return masked_text(excerpt, secrets, mask, with_urls=False)


def _replaced(text: str, spans: Iterable[tuple[int, int]], mask: str) -> str:
    """Spans that overlap share one mask."""
    pieces, position = list[str](), 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], mask]
        position = max(position, end)
    return "".join(pieces) + text[position:]
