"""Serving the console and the portal. What they do is tested in `tests/browser`."""

import re
from urllib.parse import urljoin

import pytest

from hookledger.settings import Settings, SettingsError


def get(world, path, **headers):
    return world.api("GET", path, bearer="", headers=headers)


@pytest.mark.parametrize("name", ["console", "portal"])
def test_a_page_is_served_without_a_key_under_a_strict_policy_and_nothing_else_is(world, name):
    page = get(world, f"/{name}/")
    policy = page.headers["content-security-policy"]
    assert (page.status, "unsafe" in policy, policy.endswith("frame-ancestors 'none'")) == (200, False, True)
    assert get(world, f"/{name}").headers["location"] == f"/{name}/"
    paths = ["../../views.py", "%2e%2e/%2e%2e/views.py", "../parts/vendor/README.md", "/etc/passwd"]
    assert {get(world, f"/{name}/{path}").status for path in paths} == {404}
    assert get(world, "/parts/vendor/README.md").status == 404
    assert world.requests == []


def test_listed_origins_may_frame_only_the_portal_and_a_cached_page_gets_the_new_list(world, make_world):
    cached = {"if-none-match": get(world, "/portal/").headers["etag"]}
    assert get(world, "/portal/", **cached).status == 304
    world = make_world(portal_origins="https://app.example.com/, https://*.example.org:8443")
    page = get(world, "/portal/", **cached)
    assert page.status == 200
    assert page.headers["content-security-policy"].endswith(
        "ancestors https://app.example.com https://*.example.org:8443"
    )
    assert get(world, "/console/").headers["content-security-policy"].endswith("ancestors 'none'")


@pytest.mark.parametrize(
    "origin",
    ["*", "https://*", "https://*.com", "app.example.com", "https://a.com/x", "https://a.com; script-src *"],
)
def test_nothing_but_an_origin_can_be_listed(origin):
    with pytest.raises(SettingsError, match="HOOKLEDGER_PORTAL_ORIGINS: must be origins"):
        Settings.from_environment({"HOOKLEDGER_PORTAL_ORIGINS": origin})


@pytest.mark.parametrize("page", ["/console/", "/portal/"])
def test_a_browser_may_keep_what_a_page_names_but_not_the_page_or_another_releases_file(world, page):
    document = get(world, page)
    paths = [urljoin(page, name) for name in re.findall(r'(?:src|href)="([^"]+)"', document.text)]
    paths.append(urljoin(paths[-1], "../parts/rules.js"))
    kept = [get(world, path).headers["cache-control"] for path in paths]
    assert (kept, document.headers["cache-control"]) == (
        ["max-age=31536000, immutable"] * len(paths),
        "no-cache",
    )
    other = get(world, f"/parts/release-other{page}app.js")
    assert (other.text, other.headers["cache-control"]) == (get(world, page + "app.js").text, "no-cache")
