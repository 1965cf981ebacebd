"""Certificates and key stores that OpenSSL made, as a user brings them."""

from pathlib import Path

from .common import run

PASSWORD = "store-password"


def issue(directory: Path, name: str, subject: str, issuer: str | None = "ca") -> None:
    """Writes NAME.key, NAME.crt, both in NAME.pem, and NAME.p12. With no issuer, it is a CA."""
    key, certificate = directory / f"{name}.key", directory / f"{name}.crt"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject, "-keyout", key, "-out", certificate]
    if issuer:
        request += ["-CA", directory / f"{issuer}.crt", "-CAkey", directory / f"{issuer}.key"]
        request += ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    run("openssl", *request)
    (directory / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
    store = ["-in", certificate, "-inkey", key, "-passout", f"pass:{PASSWORD}", "-out", directory / f"{name}.p12"]
    run("openssl", "pkcs12", "-export", *store)


def for_brokers(directory: Path) -> dict[str, str]:
    """Makes a CA and a broker's key store, and returns the settings that name them."""
    issue(directory, "ca", "/CN=Test CA", None)
    issue(directory, "broker", "/CN=broker")
    return {
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": str(directory / "broker.p12"),
        "ssl.keystore.password": PASSWORD,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(directory / "ca.crt"),
    }
