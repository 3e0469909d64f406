"""Shell completion."""

import click

from contextui.cli.call import Call
from contextui.cli.parsing import command
from contextui.cli.root import COMPLETION_VARIABLE, PROGRAM


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(call: Call, shell: str) -> None:
    """Print the script that sets up Tab completion.

    \b
    bash  eval "$(contextui completion bash)"
    zsh   eval "$(contextui completion zsh)"
    fish  contextui completion fish | source
    """
    from click.shell_completion import get_completion_class

    root = click.get_current_context().find_root()
    completer = get_completion_class(shell)
    assert completer
    script = completer(root.command, {}, PROGRAM, COMPLETION_VARIABLE).source()
    call.reply({"shell": shell, "script": script}, script.splitlines())
