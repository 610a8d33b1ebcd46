"""Runs the examples of the pages about Python, by the rules of tests/e2e/docs.rs."""

import os
import re

import pytest
from support import PROGRAMS, REPOSITORY, run, write

BLOCK = re.compile(r"(?:<!-- (file|not run): (.*) -->\n)?```(\w+)\n((?s:.*?))```")


@pytest.mark.parametrize(("page", "words"), [("python", "{'C': "), ("snakemake", "7 of 7 succ")])
def test_the_examples_run(slurm, page, words):
    script = "set -e\n"
    for kind, name, language, code in BLOCK.findall((REPOSITORY / f"docs/{page}.md").read_text()):
        if kind == "file":
            write(name, code)
        elif (kind, language) == ("", "sh"):
            script += code
    activated = {**os.environ, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    assert words in run("bash", "-c", script, env=activated)
