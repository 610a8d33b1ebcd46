"""Which calls are the same as an earlier run's. Each digest is taken in a process of its own."""

import os
import textwrap

import pytest
from support import finish, start_python, write

from slurm_farm._fingerprint import Fingerprint
from slurm_farm._sources import Sources

PRINT_DIGEST = """
from slurm_farm._fingerprint import Fingerprint
from slurm_farm._pickles import dump_part
from slurm_farm._sources import Sources

digest = Fingerprint(Sources()).of(subject)
dump_part(subject, "function")
assert Fingerprint(Sources()).of(subject) == digest, "pickling has changed it"
print(digest.hex())
"""

# Each has `VALUE` where 1 or 2 will stand.
SUBJECTS = {
    "sets": "subject = [{'a', 'b', 'c', VALUE}, frozenset([('d', 'e'), ('f',), 'g'])]",
    "a global": "SCALE = VALUE\ndef subject(x): return x in {'p', 'q', 'r'} or SCALE",
    "a helper": "def helper(): return [VALUE for _ in 'a']\nsubject = lambda: helper()",
    "a default": "def subject(x, *, scale=VALUE): return subject(x * scale)",
    "a closure": "subject = (lambda scale: lambda: scale)(VALUE)",
    "a cache": "import functools\nsubject = functools.cache(lambda n: subject(n) + VALUE)",
    "a partial": "import functools\nsubject = functools.partial(max, VALUE)",
    "a cycle": "subject = {'value': VALUE}\nsubject['self'] = [subject]",
    "a method": """
        import abc, functools, typing
        class Base(abc.ABC, typing.Generic[typing.TypeVar('T')]):
            @property
            def scale(self): return VALUE
            @functools.wraps(print)
            def show(self): return super().__repr__()
        class Model(Base):
            __slots__ = ['size']
            @classmethod
            def make(cls): return cls()
        subject = Model().show
        """,
    "records": """
        import collections, dataclasses, enum, logging, pathlib, re
        Mode = enum.Enum('Mode', 'FAST EXACT')
        Pair = collections.namedtuple('Pair', 'a b')
        @dataclasses.dataclass
        class Settings:
            mode: Mode = Mode(VALUE)
            tags: set = dataclasses.field(default_factory=lambda: {'a', 'b', 'c'})
        subject = Settings(), Pair(pathlib.Path('a'), re.compile('b')), logging.getLogger('c')
        """,
    "arrays": """
        import numpy, pandas
        array = numpy.arange(100_000.0).reshape(100, -1) * VALUE
        frame = pandas.DataFrame({'a': [1, 2], 'b': ['x', 'y']})
        subject = array, array.T, array[::2], frame, numpy.random.default_rng(1), numpy.sin
        """,
    "an estimator": "import sklearn.svm\nsubject = sklearn.svm.SVC(C=VALUE)",
}


def digest(code, seed=0):
    write("script.py", "\n" * seed + textwrap.dedent(code) + "\n" + PRINT_DIGEST)
    return finish(start_python("script.py", PYTHONHASHSEED=str(seed), PYTHONDONTWRITEBYTECODE="1"))


@pytest.mark.parametrize("kind", SUBJECTS)
def test_a_digest_follows_values_and_not_hash_seeds_or_line_numbers(kind):
    one, two = (SUBJECTS[kind].replace("VALUE", value) for value in "12")
    assert digest(one, seed=1) == digest(one, seed=2) != digest(two, seed=2)


MODEL = """
from units import SCALE
import json

def helper():
    return 1

def train():
    return helper() * SCALE

def plot():
    return "line"

if __name__ == "__main__":
    print("trying")
"""


@pytest.mark.parametrize(
    ("old", "new", "is_new_call"),
    [
        ("return 1", "return 2", True),
        ("SCALE = 1", "SCALE = 2", True),
        ("def helper():", "# A comment.\ndef helper( ):", False),
        ('"line"', '"bars"', False),
        ('"trying"', '"testing"', False),
    ],
)
def test_an_imported_function_changes_with_the_source_that_it_uses(old, new, is_new_call):
    def digest_after(edit):
        write("model.py", edit(MODEL))
        write("units.py", edit("SCALE = 1"))
        return digest("from model import train as subject")

    assert (digest_after(str) != digest_after(lambda it: it.replace(old, new))) == is_new_call


@pytest.mark.parametrize(
    "code",
    [
        "import model\nsubject = lambda: model.plot()",
        "def subject():\n import model",
        "from chooser import subject",
    ],
)
def test_a_module_counts_whole_where_any_of_it_may_be_used(code):
    write("chooser.py", "import model\ndef subject(name): return getattr(model, name)()")
    write("units.py", "SCALE = 1")
    write("model.py", MODEL)
    before = digest(code)
    write("model.py", MODEL.replace('"line"', '"bars"'))
    assert digest(code) != before


@pytest.mark.parametrize(
    ("init", "code"),
    [
        (None, "import lab.model; subject = lambda: lab.model.train()"),
        ("", "import lab.model; subject = lambda: [lab.model.train() for _ in 'a']"),
        ("", "import lab.model; subject = (lambda it: lambda: it.model.train())(lab)"),
        ("from . import model", "import lab; subject = lambda: lab.model.train()"),
        ("from .model import *", "import lab; subject = lambda: lab.train()"),
        ("from .model import train", "from lab import train as subject"),
        (None, "def subject():\n from lab.inner.part import train"),
    ],
)
def test_an_edit_counts_wherever_in_a_package_it_is(init, code):
    os.makedirs("lab/inner")
    if init is not None:
        write("lab/__init__.py", init)
    write("lab/inner/part.py", "from ..model import train")

    def digest_with(value):
        write("lab/model.py", f"def train(): return {value}")
        return digest(code)

    assert digest_with(1) == digest_with(1) != digest_with(2)


def of(value):
    return Fingerprint(Sources()).of(value).hex()


def test_values_that_a_function_can_tell_apart_differ():
    values = [1, 1.0, True, "1", b"1", 0.0, -0.0, None, [1], (1,), {1}, frozenset([1]), [[1]]]
    values += [bytearray(b"1"), {"a": 1, "b": 2}, {"b": 2, "a": 1}, ["ab", "c"], ["a", "bc"]]
    assert len(set(map(of, values))) == len(values)


def test_it_makes_no_difference_which_equal_objects_are_one():
    word, row = "".join(["a", "b"]), [1]
    assert of([word, word, row, row]) == of(["ab", word, [1], [1]])


def test_digests_stay_as_they_were_released():
    assert of([abs, {"rate": 0.1, "tags": {"a", "b"}}, (1, None)])[:16] == "8e7d774b69ef53a1"
