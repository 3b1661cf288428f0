"""The public roots that HTTP clients trust. pyreqwest takes them anew for each client that it builds.

Each client certificate needs a client of its own, so this is most of what such a delivery can cost.
"""

import binascii
import functools
import os
import ssl
from pathlib import Path
from typing import TypeVar

import certifi
from pyreqwest.client import BaseClientBuilder

Builder = TypeVar("Builder", bound=BaseClientBuilder)


def with_public_roots(builder: Builder) -> Builder:
    """Mozilla's, beside the system's, as Amazon Linux can be months late with a new one."""
    for root in _decoded(certifi.where()):
        builder = builder.add_root_certificate_der(root)
    return builder


@functools.cache
def _decoded(bundle: str) -> list[bytes]:
    blocks = Path(bundle).read_bytes().split(ssl.PEM_HEADER.encode())[1:]
    return [binascii.a2b_base64(one.partition(ssl.PEM_FOOTER.encode())[0]) for one in blocks]


def skip_the_systems_folder() -> None:
    """It has the same roots as the system's bundle, and takes six times as long to read.

    This changes the environment, so it is only for a function's own process, before that has threads.
    """
    if bundle := ssl.get_default_verify_paths().cafile:
        os.environ["SSL_CERT_FILE"] = bundle
        os.environ.pop("SSL_CERT_DIR", None)
