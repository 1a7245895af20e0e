"""Print a script that completes commands and options in your shell.

bash:  peer completion bash > ~/.local/share/bash-completion/completions/peer
zsh:   peer completion zsh > ~/.peer-completion.zsh, and source that from ~/.zshrc after compinit
fish:  peer completion fish > ~/.config/fish/completions/peer.fish
"""

import re
from collections import defaultdict

from cli.commands.help import all_commands, help_of
from cli.flags import Parser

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
# For each shell, the script and the line for one command in it.
TEMPLATES = {
    "bash": (BASH, "        '{typed} '{rest}) words='{words}' ;;"),
    "zsh": (ZSH, "        '{typed} '{rest}) choices='{words}' ;;"),
    "fish": (FISH, "        case '{typed} {rest}'; printf '%s\\n' {words}"),
}


def _options_and_choices(name: str) -> list[str]:
    """Return a command's long options, and the fixed choices of its positional arguments, from its usage line."""
    usage = help_of(name).partition("\n\n")[0]
    words: list[str] = re.findall(r"--[a-z][\w-]*", usage)
    without_option_values = re.sub(r"--[\w-]+ [^\s\[-]\S*", "", usage)
    for choices in re.findall(r"[a-z][\w-]*(?:[|,][a-z][\w-]*)+", without_option_values):
        words += re.split("[|,]", choices)
    return words


def next_words() -> dict[str, list[str]]:
    """Return the words that may follow each command. Subcommands come before their parents, so they match first."""
    following: dict[str, set[str]] = defaultdict(lambda: {"--help"})
    for name in all_commands():
        following[name].update(_options_and_choices(name))
        parent, _, last_word = name.rpartition(" ")
        following[parent].add(last_word)
        following[""].add(name.split()[0])
    return {name: sorted(following[name]) for name in sorted(following, key=len, reverse=True)}


def main(arguments: list[str]) -> int:
    parser = Parser("completion", __doc__)
    parser.add_argument("shell", choices=TEMPLATES)
    script, case = TEMPLATES[parser.parse_args(arguments).shell]
    cases = [
        case.format(typed=name, rest="*" if name else "", words=" ".join(words)) for name, words in next_words().items()
    ]
    print(script.format(cases="\n".join(cases)), end="")
    return 0
