"""The variables that the service takes over from the shell that installs it."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from peer.features.setup.state import SERVICE_SECRETS
from peer.runtime.files import write_atomically

OWN_VARIABLES = "PATH", "PEER_LISTEN", "PEER_MDNS", "PEER_MODEL"
CACHE_VARIABLES = "XDG_CACHE_HOME", "HUGGINGFACE_HUB_CACHE", "HUGGINGFACE_ASSETS_CACHE", "TRANSFORMERS_OFFLINE"
CA_VARIABLES = "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"
PROXY_VARIABLES = "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"  # also in lower case


def is_download_variable(name: str) -> bool:
    """Say whether a variable decides if, how or where to the background peer downloads."""
    if name.startswith("HF_"):
        return "TOKEN" not in name
    return name in CACHE_VARIABLES or name in CA_VARIABLES or name.upper() in PROXY_VARIABLES


def kept_variables(environment: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the variables for the service's definition, and apart from them the addresses that hold a login.

    A definition is no place for a password: the service manager prints it, and people publish it with their dotfiles.
    """
    public: dict[str, str] = {}
    secret: dict[str, str] = {}
    for name, value in sorted(environment.items()):
        if not value or not (name in OWN_VARIABLES or is_download_variable(name)):
            continue
        is_address = name == "HF_ENDPOINT" or name.upper() in PROXY_VARIABLES
        if is_address and "@" in value:
            secret[name] = value
        else:
            public[name] = value
    return public, secret


def read_secrets(data_folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads((data_folder / SERVICE_SECRETS.name).read_bytes()))
    return {}


def write_secrets(data_folder: Path, variables: dict[str, str]) -> bool:
    """Keep variables in a private file, or delete the file if there are none. Return whether they have changed."""
    changed = variables != read_secrets(data_folder)
    path = data_folder / SERVICE_SECRETS.name
    if variables:
        write_atomically(path, json.dumps(variables).encode())
    else:
        path.unlink(missing_ok=True)
    return changed


def load_secrets(data_folder: Path) -> None:
    """Add the private file's variables to this process, except those that it has already."""
    for name, value in read_secrets(data_folder).items():
        os.environ.setdefault(name, value)
