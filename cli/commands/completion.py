"""Print a script that completes commands and options in your shell.

bash:  peer completion bash > ~/.local/share/bash-completion/completions/peer
zsh:   peer completion zsh > ~/.peer-completion.zsh, and source that from ~/.zshrc after compinit
fish:  peer completion fish > ~/.config/fish/completions/peer.fish
"""

import re

from cli.flags import Parser
from cli.overview import all_commands, help_of

GROUP = "UPKEEP"

BASH = """_peer() {{
    local words
    case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{cases}
    esac
    COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _peer peer
"""
ZSH = """_peer() {{
    local choices
    case "${{words[2,CURRENT-1]}} " in
{cases}
    esac
    compadd -- ${{=choices}} || _files
}}
compdef _peer peer
"""
FISH = """function __peer_words
    set -l typed (commandline -opc)
    switch "$typed[2..] "
{cases}
    end
end
complete -c peer -a '(__peer_words)'
"""
CASES = {
    "bash": (BASH, "        '{typed} '{rest}) words='{words}' ;;"),
    "zsh": (ZSH, "        '{typed} '{rest}) choices='{words}' ;;"),
    "fish": (FISH, "        case '{typed} {rest}'; printf '%s\\n' {words}"),
}


def next_words() -> dict[str, list[str]]:
    """Return what may follow each command, subcommands before their parents."""
    found: dict[str, list[str]] = {}
    for name in all_commands():
        usage = help_of(name).partition("\n\n")[0]
        choices = re.findall(r"[a-z][\w-]*(?:[|,][a-z][\w-]*)+", re.sub(r"--[\w-]+ [^\s\[-]\S*", "", usage))
        found.setdefault(name, []).extend(re.findall(r"--[a-z][\w-]*", usage) + re.findall(r"[\w-]+", str(choices)))
        parent, _, word = name.rpartition(" ")
        found.setdefault(parent, []).append(word)
        found.setdefault("", []).append(name.split()[0])
    return {name: sorted({*found[name], "--help"}) for name in sorted(found, key=len, reverse=True)}


def main(arguments: list[str]) -> int:
    parser = Parser("completion", __doc__)
    parser.add_argument("shell", choices=CASES)
    script, case = CASES[parser.parse_args(arguments).shell]
    cases = (
        case.format(typed=name, rest="*" * bool(name), words=" ".join(words)) for name, words in next_words().items()
    )
    print(script.format(cases="\n".join(cases)), end="")
    return 0
