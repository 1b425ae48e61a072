"""A command that ramet prints can be pasted into a shell, whatever its names and paths hold."""

import ast
import os
import re
import subprocess
from pathlib import Path

import pytest

from ramet.daemon.control.text import quoted, safe

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "word", ["my notes", "it's $HOME `x` *", "", "~", "a\nb'\\n é", "caf\udce9", "\u202ea"]
)
def test_a_shell_reads_the_word_back(word):
    printed = subprocess.run(["bash", "-c", safe(f"printf '%s|' {quoted(word)}")], capture_output=True)
    assert printed.stdout == os.fsencode(word) + b"|"


def unquoted_in(text):
    before = ""
    for part in text.values:
        if isinstance(part, ast.Constant):
            before += part.value
        elif re.search("`ramet [^`]*$", before):
            value = ast.unparse(part.value)
            if re.search("name|space|path|root|folder|dir|file|url", value) and "quoted" not in value:
                yield f"{part.lineno}: {value}"


def test_every_name_and_path_in_a_printed_command_is_quoted():
    sources = {file: file.read_text() for file in (ROOT / "daemon").rglob("*.py")}
    assert not [
        f"{file}:{found}"
        for file, source in sources.items()
        if "`ramet " in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.JoinedStr)
        for found in unquoted_in(node)
    ]
