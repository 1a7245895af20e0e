"""Device keys, signatures, sealing and encryption. Only this module uses PyNaCl."""

import os
from hashlib import blake2b

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.secret import Aead
from nacl.signing import SigningKey, VerifyKey

from crdt.errors import Malformed

DeviceId = bytes  # an Ed25519 public key
KEY_SIZE = 32
_BAD_INPUT = CryptoError, ValueError  # PyNaCl raises the latter for a ciphertext that is shorter than its tag


def derive(secret: bytes, purpose: bytes) -> bytes:
    """Derive a key from a secret. Each purpose gives an unrelated key."""
    return blake2b(purpose, key=secret, digest_size=KEY_SIZE).digest()


class DeviceKey:
    """A device's private keys for signing and unsealing, which come from one seed. They never leave the machine."""

    def __init__(self, seed: bytes | None = None) -> None:
        self.seed = seed or os.urandom(KEY_SIZE)
        self._signing = SigningKey(self.seed)
        self._unsealing = PrivateKey(derive(self.seed, b"peer sealing key"))
        self.device: DeviceId = bytes(self._signing.verify_key)
        self.sealing_key = bytes(self._unsealing.public_key)

    def sign(self, purpose: bytes, message: bytes) -> bytes:
        return self._signing.sign(purpose + b"\0" + message).signature

    def unseal(self, sealed: bytes) -> bytes:
        try:
            return SealedBox(self._unsealing).decrypt(sealed)
        except _BAD_INPUT as error:
            raise Malformed("The data is not sealed to this machine.") from error


def is_signed(device: DeviceId, purpose: bytes, message: bytes, signature: bytes) -> bool:
    try:
        VerifyKey(device).verify(purpose + b"\0" + message, signature)
    except _BAD_INPUT:
        return False
    return True


def seal(sealing_key: bytes, message: bytes) -> bytes:
    """Encrypt a message so that only the owner of the public `sealing_key` can read it."""
    try:
        return SealedBox(PublicKey(sealing_key)).encrypt(message)
    except _BAD_INPUT as error:
        raise Malformed("Nothing can be sealed to that key.") from error


def encrypt(key: bytes, message: bytes, context: bytes) -> bytes:
    return bytes(Aead(key).encrypt(message, context))


def decrypt(key: bytes, ciphertext: bytes, context: bytes) -> bytes:
    try:
        return Aead(key).decrypt(ciphertext, context)
    except _BAD_INPUT as error:
        raise Malformed("The data is damaged, or was encrypted under another key.") from error
