"""A device's TLS identity. The certificate's key is the device key, so nobody can claim another's."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from crdt.keys import DeviceId, DeviceKey


def _subject(device: DeviceId) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, device.hex())])


def certificate_of(key: DeviceKey) -> bytes:
    """Return the key's self-signed certificate in DER. It is valid under any clock, and the same on every call."""
    private = Ed25519PrivateKey.from_private_bytes(key.seed)
    builder = x509.CertificateBuilder(
        issuer_name=_subject(key.device),
        subject_name=_subject(key.device),
        public_key=private.public_key(),
        serial_number=1,
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    ).add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    return builder.sign(private, None).public_bytes(Encoding.DER)


def private_pem(key: DeviceKey) -> bytes:
    private = Ed25519PrivateKey.from_private_bytes(key.seed)
    return private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def device_of(certificate: bytes) -> DeviceId | None:
    """Return the device that a DER certificate stands for, if it is a device certificate."""
    try:
        parsed = x509.load_der_x509_certificate(certificate)
        public, subject = parsed.public_key(), parsed.subject
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return None
    if isinstance(public, Ed25519PublicKey) and subject == _subject(public.public_bytes_raw()):
        return public.public_bytes_raw()
    return None
