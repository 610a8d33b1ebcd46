"""Reads the command line that Snakemake writes for a job."""

import ast
import re
import shlex

_ESCAPE = r"\\(?:[\\'nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"
_PYTHON_WORD = rf"""(?:'(?:[^'\\\n\r]|{_ESCAPE})*'|"(?:[^"\\\n\r]|{_ESCAPE})*")(?!\S)"""
_SHELL_WORD = r"""(?:'[^']*'|"[^"]*"|\S)+"""


def split_arguments(line: str) -> list[str]:
    """Snakemake quotes a path as a shell does, and other text as Python does."""
    words: list[str] = []
    for python, shell in re.findall(f"({_PYTHON_WORD})|({_SHELL_WORD})", line):
        try:
            words += [ast.literal_eval(python)] if python else shlex.split(shell)
        except ValueError:
            raise ValueError(f"the quotes in {shell} do not pair up; take them out") from None
    return words
