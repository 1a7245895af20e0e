#!/bin/sh
# Installs or upgrades Peer in an environment of its own, then imports the history that is already on disk.
set -eu

usage() {
    cat <<'END'
Usage: ./install.sh [OPTIONS] [SOURCE]
       curl -fsSL URL_OF_THIS_SCRIPT | sh -s -- [OPTIONS] GIT_URL

SOURCE is a git URL (URL@REF for a branch, tag or commit), a wheel or a checkout. Without one, Peer comes
from the checkout that holds this script, or else from wherever it was installed last time.

  --s3         add support for S3 mailboxes (kept on later upgrades)
  --wire       run `peer install` without asking: it wires your agents, and adds the service
  --no-wire    do not offer that
  --no-import  install only; capture begins with the first `peer` command
END
}

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit 1
}

# Sets $uv. A missing uv comes through pip, which honours the user's package mirror, or else from its makers.
find_uv() {
    uv=$(command -v uv) && return
    uv=$HOME/.local/bin/uv
    [ ! -x "$uv" ] || return 0
    echo "Fetching uv, which manages Peer's environment, into $uv"
    mkdir -p "$HOME/.local/bin"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    installer=https://astral.sh/uv/install.sh
    if python3 -m pip install --quiet --only-binary :all: --target "$scratch" uv >/dev/null 2>&1; then
        mv "$scratch/bin/uv" "$uv"
    elif curl -fsSL -o "$scratch/uv.sh" "$installer" || wget -qO "$scratch/uv.sh" "$installer"; then
        UV_INSTALL_DIR=$HOME/.local/bin UV_NO_MODIFY_PATH=1 sh "$scratch/uv.sh" --quiet
    else
        fail "uv could not be fetched. Install it (https://docs.astral.sh/uv/), then run this again."
    fi
}

# Prints a source in the form that uv takes.
locate() {
    if [ -e "$1" ]; then
        path=$(CDPATH='' cd -- "$(dirname -- "$1")" && pwd)/$(basename -- "$1")
        url=file://$(printf %s "${path%/.}" | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/?/%3F/g; s/@/%40/g')
        if [ -f "$1/HEAD" ]; then echo "git+$url"; else echo "$url"; fi
        return
    fi
    case $1 in
    git+* | *://*.whl) echo "$1" ;;
    *://*) echo "git+$1" ;;
    *@*:*) echo "git+ssh://${1%%:*}/${1#*:}" ;;
    *) fail "$1 is not a git URL, a wheel or a checkout." ;;
    esac
}

install_package() {
    # uv's receipt records the source, the extras and the Python, for this script and for `peer update`.
    receipt=$("$uv" tool dir)/peer-memory/uv-receipt.toml
    if grep -qs '"s3"' "$receipt"; then extras='[s3]'; fi
    # The version number does not change with every commit, hence the reinstall.
    set -- --quiet --compile-bytecode --reinstall-package peer-memory
    if [ -n "$source" ]; then
        echo "Installing Peer from $source"
        # hnswlib has wheels for these two Pythons only, and would need a compiler on any other.
        "$uv" tool install "$@" --upgrade --python '>=3.11,<3.13' "peer-memory$extras @ $source"
    elif [ -f "$receipt" ] && { [ -z "$extras" ] || grep -q '"s3"' "$receipt"; }; then
        echo "Upgrading Peer from where it was installed"
        "$uv" tool upgrade "$@" peer-memory
    else
        fail "Say where Peer comes from: a git URL, a wheel or a checkout. See --help."
    fi
}

# Standard input may be this script, so the answer comes from the terminal.
offer_wiring() {
    if [ "$wire" = ask ] && [ -t 1 ] && (: </dev/tty) 2>/dev/null; then
        printf '\nWire Peer into your agents (MCP, hooks, a skill), and start it at login? [Y/n] '
        read -r answer </dev/tty || answer=no
        case $answer in '' | [Yy]*) wire=yes ;; esac
    fi
    if [ "$wire" = yes ]; then
        "$bin/peer" install || echo "Some files were left alone. Correct them, then run: peer install"
    fi
}

suggest() {
    cat <<'END'

Peer is ready. Try:
  peer search WORDS   find anything that your agents have seen
  peer pair           link another machine on this network
  peer sync HOST      link a machine that you reach over SSH
END
    [ "$wire" = yes ] || echo "  peer install        let your agents recall by themselves"
    if [ "$(command -v peer)" != "$bin/peer" ]; then
        # shellcheck disable=SC2016 # $PATH is for the user's shell to expand
        printf '\nFirst put it on your PATH, here and in your shell'\''s profile:\n  export PATH="%s:$PATH"\n' "$bin"
    fi
}

main() {
    source='' extras='' import=yes wire=ask
    for argument; do
        case $argument in
        -h | --help) usage && return ;;
        --s3) extras='[s3]' ;;
        --wire) wire=yes ;;
        --no-wire) wire=no ;;
        --no-import) import='' ;;
        -*) fail "There is no option $argument. See --help." ;;
        *)
            [ -z "$source" ] || fail "Give one source only. See --help."
            source=$(locate "$argument")
            ;;
        esac
    done
    here=$(dirname -- "$0")
    if [ -z "$source" ] && [ -f "$0" ] && grep -qs '^name = "peer-memory"' "$here/pyproject.toml"; then
        source=$(locate "$here")
    fi
    find_uv
    install_package
    bin=$(CDPATH='' cd -- "$("$uv" tool dir --bin)" && pwd)
    if [ -n "$import" ]; then
        "$bin/peer" index # a peer of the earlier installation makes way for this one
    fi
    offer_wiring
    suggest
}

# Last, so that half a download runs nothing; and no command may read the script from a pipe.
main "$@" </dev/null
