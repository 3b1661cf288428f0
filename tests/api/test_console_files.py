"""Serving the console's files. The console itself is tested in `tests/browser`."""


def test_the_console_is_served_without_a_key_under_a_strict_policy_and_nothing_else_is(world):
    page = world.api("GET", "/console/", bearer="")
    assert (page.status, "unsafe" in page.headers["content-security-policy"]) == (200, False)
    assert world.api("GET", "/console", bearer="").headers["location"] == "/console/"
    paths = ["../console.py", "%2e%2e/console.py", "vendor/README.md", "/etc/passwd"]
    assert {world.api("GET", f"/console/{path}", bearer="").status for path in paths} == {404}
    assert world.requests == []
