"""A user's project in a few modules, and edits to it: some change the answer, and some cannot."""

import importlib
import re
import sys
import types
from contextlib import contextmanager

MODULES = {
    "helpers.py": """
OFFSET = 17
UNUSED = 1

def offset():
    return 19

def by_name():
    return 23
""",
    "late.py": "def bonus():\n    return 29\n",
    "whole.py": "LEVEL = 31\n",
    "kit/__init__.py": "",
    "kit/deep.py": "def depth():\n    from .deeper import MORE\n    return 37 + MORE\n",
    "kit/deeper.py": "MORE = 41\n",
}

SCRIPT = '''
import collections, dataclasses, enum, functools, logging, math, pathlib, re, sys, threading
import numpy as np, pandas as pd, scipy.special, scipy.stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
import dnest, helpers

log, lock, pattern = logging.getLogger("study"), threading.Lock(), re.compile("a+")
rng, prior, home = np.random.default_rng(43), scipy.stats.norm(0, 47), pathlib.Path("abc")
alpha, params, mean, c = 53, {"alpha": 59}, 61, threading.local()
ordered, listed, kind = {"p": 1, "q": 2}, [1, 2], 1
series = pd.Series([1, 2], index=["u", "v"], name="nm")
series.attrs["scale"] = 67
frame = pd.DataFrame({"w": [1, 2]}, index=pd.Index([0, 1], name="ix"))
masked = np.ma.array([1, 2], mask=[True, False])
queue, table = collections.deque([71]), collections.OrderedDict(k=73)
big = pd.array([2**60, None], dtype="Int64")
link, special, compiled = np.log1p, scipy.special.expit, math.sin
partial, vectorized = functools.partial(pow, exp=2), np.vectorize(lambda v: v + 79, otypes=[float])
Point = collections.namedtuple("Point", "east north")
point = Point(83, 89)
pair = [lambda: 97, lambda: 101]

class Tagged(list): pass
class Keyed(dict): pass
class Marked(np.ndarray): pass
tagged, keyed, marked = Tagged(), Keyed(), np.zeros(1).view(Marked)
tagged.tag, keyed.tag, marked.tag = 103, 107, 109

class Cell:
    def __init__(self, values):
        self.values = values
    def __repr__(self):
        return "Cell"
cells = np.array([Cell(np.where(np.arange(2000) == 999, 113, 0)), None])

class Forgetful:
    def __init__(self):
        self.kept = 127
    def __getstate__(self):
        return {}
forgetful = Forgetful()

class Slotted:
    __slots__ = ("held",)
slotted = Slotted()
slotted.held = 131

class Mode(enum.Enum):
    FAST = 137

@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float = 139
settings = Settings()

def adder(amount):
    return lambda value: value + amount
add, add_again = adder(149), adder(151)

def doubled(function):
    @functools.wraps(np.sum)
    def wrapper():
        return 157 * function()
    return wrapper

@doubled
def decorated():
    return 163

@functools.cache
def cached():
    return 167

@functools.singledispatch
def dispatched(value):
    return 173

@np.errstate(all="ignore")
def quiet():
    return 179

def defaults(a=181, *, b=191):
    return a + b + defaults.extra
defaults.extra = 193

def guarded():
    try:
        import not_installed_anywhere
    except ImportError:
        return 197

def shift():
    # Every value that a fit loads.
    import whole
    from kit.deep import depth
    from late import bonus
    with lock:
        log.debug("fitting")
    return sum([
        helpers.OFFSET, helpers.offset(), bonus(), depth(), getattr(whole, "LEVEL"),
        len(pattern.pattern), rng.bit_generator.seed_seq.entropy, prior.std(), len(home.name),
        next(iter(ordered.values())), len(listed * 2), len(str(kind)),
        series["u"], len(series.name), series.attrs["scale"], frame.w[0], len(frame.index.name),
        masked.sum(), queue[0], table["k"], big[0] % 2, link(1), special(1), compiled(1),
        partial(3), vectorized(1), point.east, pair[0]() - pair[1](), tagged.tag, keyed.tag,
        marked.tag, cells[0].values.sum(), forgetful.kept, slotted.held, Mode.FAST.value,
        settings.rate, add(0) - add_again(0), decorated(), cached(), dispatched(1), quiet(),
        defaults(), guarded(), sum(i * 199 for i in [1]),
    ])

class Model(RegressorMixin, BaseEstimator):
    """Documented."""
    power = 211

    def __init__(self, level=0, other=223):
        self.level, self.other = level, other

    @staticmethod
    def static():
        return 227

    @property
    def extra(self):
        return 229

    def fit(self, X, y, sample_weight=None):
        self.alpha, self.c = alpha, X.mean()
        params["random_state"] = 0
        self.sum_ = self.alpha + params["alpha"] + self.c + shift() + self.level + self.other
        self.sum_ += np.average(y, weights=sample_weight) + self.static() + self.extra + self.power
        return self

    def predict(self, X):
        return self.sum_ + X[:, 0]

def loss(y, predicted):
    return abs(y - predicted) * 233

X, y = np.arange(24.0).reshape(12, 2), np.arange(12.0) ** 2
weights = np.array([1.0, 2.0] * 6)
grid = {"model__level": [1, 2]}
options = dict(outer=2, inner=2, seed=0, final=False, scoring=dnest.Loss(loss))
pipeline = make_pipeline(FunctionTransformer(np.sqrt), Model())

def run(**how):
    cv = dnest.NestedCV(pipeline, grid, **options)
    return cv.run(X, y, sample_weight=weights, scheduler="sync", **how)
'''

# Each of these numbers stands once in the project, and the answer depends on it.
NUMBERS = [17, 19, 29, 31, 37, 41, 43, 47, 53, 59, 67, 71, 73, 79, 83, 97, 101, 103, 107, 109, 113]
NUMBERS += [127, 131, 137, 139, 149, 151, 157, 163, 167, 173, 179, 181, 191, 193, 197, 199, 211]
NUMBERS += [223, 227, 229, 233]
EDITS = [(str(number), str(number + 1000)) for number in NUMBERS] + [
    ('"a+"', '"ab+"'),
    ('"abc"', '"abcd"'),
    ('{"p": 1, "q": 2}', '{"q": 2, "p": 1}'),
    ("[1, 2], 1\n", "np.array([1, 2]), 1\n"),
    ("[1, 2], 1\n", "[1, 2], 1.0\n"),
    ("[1, 2], 1\n", "[1, 2], True\n"),
    ('["u", "v"]', '["v", "u"]'),
    ('"nm"', '"name"'),
    ("pd.Index([0, 1]", "pd.Index([1, 0]"),
    ('"ix"', '"index"'),
    ("[True, False]", "[False, True]"),
    ("2**60", "2**60 + 1"),
    ("np.log1p", "np.exp"),
    ("special.expit", "special.erf"),
    ("math.sin", "math.cos"),
    ("exp=2", "exp=3"),
    ('"east north"', '"north east"'),
    ("[lambda: 97, lambda: 101]", "[lambda: 101, lambda: 97]"),
    ("adder(149), adder(151)", "adder(151), adder(149)"),
    ("self.sum_ + X", "self.sum_ - X"),
    ("helpers.offset()", "helpers.by_name()"),
    ("np.sqrt", "np.square"),
    ("np.arange(24.0)", "np.arange(24.0)[::-1]"),
    ("** 2\n", "** 3\n"),
    ("[1.0, 2.0] * 6", "[2.0, 1.0] * 6"),
    ('level": [1, 2]', 'level": [3, 4]'),
    ('level": [1, 2]', 'level": [0, 1, 2]'),
    ("outer=2", "outer=3"),
    ("seed=0", "seed=1"),
    ("seed=0", "seed=0, weigh_fits=False"),
    ("seed=0", "seed=0, rule=lambda inner: 1"),
    ("dnest.Loss(loss)", '"mse"'),
]

NO_EDITS = [
    ("", ""),
    ("# Every value", "# Each\n\n    # value"),
    ("Documented.", "Reworded."),
    ("def shift():\n", 'def shift():\n    """Now documented."""\n'),
    ("\nimport collections", "\n\n\n# Moved.\nimport collections"),
    ("= 53,", "= np.int64(53),"),
    ("}, 61,", "}, 62,"),  # the global `mean`, beside `X.mean()`
    ("UNUSED = 1", "UNUSED = 2"),
    ('level": [1, 2]', 'level": np.array([1, 2])'),
    ('level": [1, 2]', 'level": (1, 2)'),
    ('level": [1, 2]', 'level": range(1, 3)'),
    ("np.array([1.0, 2.0] * 6)", "[1.0, 2.0] * 6"),
    ("np.arange(12.0) ** 2", "list(np.arange(12.0) ** 2)"),
    ("np.arange(12.0) ** 2", "pd.Series(np.arange(12.0) ** 2)"),
    (".reshape(12, 2)", '.reshape(12, 2).copy("F")'),
    ("seed=0", "seed=np.int64(0), max_fits=1000"),
]


def edited(edits):
    sources = MODULES | {"script.py": SCRIPT}
    for old, new in edits:
        pattern = rf"\b{old}\b" if old.isdigit() else re.escape(old)
        name = next(name for name, text in sources.items() if re.search(pattern, text))
        sources[name] = re.sub(pattern, lambda found, new=new: new, sources[name], count=1)
    return sources


def write(folder, sources):
    (folder / "kit").mkdir(parents=True, exist_ok=True)
    for name, text in sources.items():
        (folder / name).write_text(text)


@contextmanager
def project(folder, *edits):
    """The script's module, made without a source file as in a notebook, and with fresh imports."""
    write(folder, sources := edited(edits))
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    sys.modules["script"] = script = types.ModuleType("script")
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(sources["script.py"], vars(script))
        yield script
    finally:
        sys.dont_write_bytecode = writes
        sys.path.remove(str(folder))
        for name in ("script", "helpers", "late", "whole", "kit", "kit.deep", "kit.deeper"):
            sys.modules.pop(name, None)
