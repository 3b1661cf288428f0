"""Reading the settings, and their own rules."""

import pytest

from hookledger.handlers.api import pages
from hookledger.settings import Settings, SettingsError


def test_settings_are_read_from_the_environment():
    settings = Settings.from_environment(
        {
            "HOOKLEDGER_RETRY_SCHEDULE": "0.5, 2",
            "HOOKLEDGER_ALLOWED_NETWORKS": "10.0.0.0/8, fd00::/8",
            "HOME": "/",
        }
    )
    assert (settings.retry_schedule_ms, settings.lease_ms) == ([500, 2000], 75_000)
    assert [str(network) for network in settings.allowed_networks] == ["10.0.0.0/8", "fd00::/8"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CHUNK_SIZE", "0"),
        ("LANES", "many"),
        ("RETRY_SCHEDULE", "5,-1"),
        ("RETRY_SCHEDULE", "nan"),
        ("ATTEMPT_TIMEOUT_SECONDS", "31"),
        ("WORKER_TIMEOUT_SECONDS", "301"),
        ("HORIZON_SECONDS", "604801"),
        ("RETENTION_DAYS", "2"),
        ("ALLOWED_NETWORKS", "10.0.0.1/8"),
        *(
            ("PORTAL_ORIGINS", origin)
            for origin in (
                *("*", "https://*", "https://*.com", "app.example.com", "https://app.example.com/page"),
                *("https://a.example; script-src *", "https://a.example https://b.example", "'self'"),
            )
        ),
    ],
)
def test_a_wrong_or_contradictory_setting_is_refused_by_name(name, value):
    with pytest.raises(SettingsError, match=f"HOOKLEDGER_{name}"):
        Settings.from_environment({f"HOOKLEDGER_{name}": value})


@pytest.mark.parametrize(
    ("given", "ancestors"),
    [
        ("", "'none'"),
        (
            "https://app.example.com/, https://*.example.org:8443",
            "https://app.example.com https://*.example.org:8443",
        ),
    ],
)
def test_only_the_listed_origins_may_frame_the_portal_and_none_may_frame_the_console(
    make_world, monkeypatch, tmp_path, given, ancestors
):
    for page in ("portal", "console"):
        (tmp_path / page).mkdir()
        (tmp_path / page / "index.html").write_text(page)
    monkeypatch.setattr(pages, "FOLDER", tmp_path)
    monkeypatch.setattr(pages, "_files", pages._files.__wrapped__)
    world = make_world(
        portal_origins=Settings.from_environment({"HOOKLEDGER_PORTAL_ORIGINS": given}).portal_origins
    )
    policies = [
        world.api("GET", path).headers["content-security-policy"] for path in ("/portal/", "/console/")
    ]
    assert [one.partition("frame-ancestors ")[2] for one in policies] == [ancestors, "'none'"]
