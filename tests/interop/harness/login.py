"""The client's side of SASL, written from the RFCs."""

import base64
import hashlib
import hmac
import json
import time

from .wire import Connection, Message


def unsigned_token(subject: str, seconds: float = 3600, **claims: object) -> str:
    parts = [{"alg": "none"}, {"sub": subject, "iat": int(time.time()) - 10, "exp": time.time() + seconds} | claims]
    return "".join(base64.urlsafe_b64encode(json.dumps(it).encode()).decode().rstrip("=") + "." for it in parts)


def step(connection: Connection, message: str) -> Message:
    return connection.ask("SaslAuthenticate", 2, AuthBytes=message.encode())


def plain(connection: Connection, user: str, password: str) -> Message:
    connection.ask("SaslHandshake", 1, Mechanism="PLAIN")
    return step(connection, f"\0{user}\0{password}")


def bearer(connection: Connection, token: str) -> Message:
    connection.ask("SaslHandshake", 1, Mechanism="OAUTHBEARER")
    return step(connection, f"n,,\x01auth=Bearer {token}\x01\x01")


def scram(connection: Connection, user: str, password: str, bits: int = 256, extension: str = "") -> Message:
    """The last answer. Its bytes are left out, if they are the signature that a server with that password gives."""
    digest = f"sha{bits}"
    connection.ask("SaslHandshake", 1, Mechanism=f"SCRAM-SHA-{bits}")
    first = f"n={user.replace('=', '=3D').replace(',', '=2C')},r=nonce{extension}"
    challenge = step(connection, f"n,,{first}")
    if challenge["ErrorCode"]:
        return challenge
    fields = dict(it.split("=", 1) for it in challenge["AuthBytes"].decode().split(","))
    salted = hashlib.pbkdf2_hmac(digest, password.encode(), base64.b64decode(fields["s"]), int(fields["i"]))
    last = f"c=biws,r={fields['r']}"
    signed = f"{first},{challenge['AuthBytes'].decode()},{last}".encode()
    key = hmac.digest(salted, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, key).digest(), signed, digest)
    proof = bytes(left ^ right for left, right in zip(key, signature, strict=True))
    answer = step(connection, f"{last},p={base64.b64encode(proof).decode()}")
    expected = base64.b64encode(hmac.digest(hmac.digest(salted, b"Server Key", digest), signed, digest))
    return answer | {"AuthBytes": answer["AuthBytes"].removeprefix(b"v=" + expected)}
