"""Discovery of the fenced code blocks in the documentation, and parsing of the shell ones."""

import re
import shlex
import subprocess
import textwrap
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
_FENCED_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=")
_DATE_SUBSTITUTION = re.compile(r"\$\((date [^)]*)\)")


class Example(NamedTuple):
    page: str
    line_number: int
    language: str
    code: str
    output: str | None
    """The `text` block that directly follows the example, if any."""

    def __str__(self):
        return f"{self.page}:{self.line_number}"


class ShellCommand(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]


def find_examples(*languages):
    """Return the examples in any of `languages`, or all of them, in page order."""
    examples = []
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        text = path.read_text("utf-8")
        for match in _FENCED_BLOCK.finditer(text):
            output = re.match(r"\s*```text\n(.*?)```", text[match.end() :], re.DOTALL)
            location = str(path.relative_to(ROOT)), text.count("\n", 0, match.start()) + 1
            examples.append(Example(*location, match[2], textwrap.dedent(match[3]), output and output[1]))
    return [example for example in examples if not languages or example.language in languages]


def find_python_example(*substrings):
    """Return the only Python example that contains all of `substrings`."""
    [example] = [
        example
        for example in find_examples("python")
        if all(substring in example.code for substring in substrings)
    ]
    return example


def parse_shell_commands(code):
    """Split `code` into simple commands, without their redirections. Only `$(date ...)` is executed."""
    code = _DATE_SUBSTITUTION.sub(
        lambda match: subprocess.check_output(shlex.split(match[1]), text=True).strip(), code
    )
    commands, exported_variables = [], {}
    for line in code.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        tokens = iter(list(lexer))
        while words := list(takewhile(lambda token: token not in ("|", "&", "&&", "||", ";"), tokens)):
            words = list(takewhile(lambda word: word not in ("<", ">", ">>"), words))
            if words[0] == "export":
                exported_variables |= dict(word.split("=", 1) for word in words[1:])
                continue
            assignments = list(takewhile(_ASSIGNMENT.match, words))
            if arguments := words[len(assignments) :]:
                variables = dict(word.split("=", 1) for word in assignments)
                commands.append(ShellCommand(arguments, exported_variables | variables))
    return commands
