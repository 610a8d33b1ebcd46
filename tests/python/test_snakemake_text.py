"""The text that the Snakemake plugin reads. These tests need no Slurm."""

from pathlib import Path

import pytest
from snakemake_interface_executor_plugins.utils import format_cli_arg

from snakemake_executor_plugin_farm._quoting import split_arguments
from snakemake_executor_plugin_farm._resources import gpus_in_gres


@pytest.mark.parametrize(
    ("gres", "gpus"),
    [
        ("gpu", 1),
        ("gpu:2", 2),
        ("'gpu:2'", 2),
        ("gpu:a100", 1),
        ("gpu:3090:1", 1),
        ("gpu:1g.5gb:2", 2),
        ("tmp:100,gpu:a100:1,gpu:v100:2", 3),
        ("gpumem:8", 0),
    ],
)
def test_gres_gives_the_count_and_not_the_model(gres, gpus):
    assert gpus_in_gres(gres) == gpus


def test_an_argument_reaches_the_job_as_it_was_given():
    texts = ['y=it\'s "q"', "it's $HOME", r"\d+\n", "two\nlines", "é\x1b", "ends with \\"]
    paths = [Path('it\'s a "path"'), Path(r"a\d b"), Path("plain")]
    line = format_cli_arg("--words", texts + paths)
    assert split_arguments(line) == ["--words", *texts, *map(str, paths)]


def test_quotes_that_do_not_pair_up_are_named():
    with pytest.raises(ValueError, match="the quotes in 'it's' do not pair up"):
        split_arguments("--config 'it's'")
