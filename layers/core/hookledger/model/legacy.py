"""What keeps a receiver working that was written for another sender: its body, and its signature."""

import base64
import hmac
from typing import Literal

from msgspec import Struct

BodyFormat = Literal["envelope", "data"]
Scheme = Literal["hex", "sha256=hex", "base64", "timestamped"]


class LegacySignature(Struct, frozen=True):
    """One more header, beside those of Standard Webhooks."""

    header: str
    scheme: Scheme
    secret: str  # its UTF-8 is the key, even if it looks like base64 or begins with whsec_

    def of(self, body: bytes, timestamp: str) -> str:
        signed = f"{timestamp}.".encode() + body if self.scheme == "timestamped" else body
        mac = hmac.digest(self.secret.encode(), signed, "sha256")
        match self.scheme:
            case "hex":
                return mac.hex()
            case "sha256=hex":
                return f"sha256={mac.hex()}"
            case "base64":
                return base64.b64encode(mac).decode()
            case "timestamped":
                return f"t={timestamp},v1={mac.hex()}"
