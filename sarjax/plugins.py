"""A user's own estimators, named as `package.module:name` or given as objects."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from importlib.util import resolve_name
from pathlib import Path
from typing import Any
from uuid import uuid4

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OURS = ("sarjax", "experiments", "data_builder")  # which results are keyed by already
_sources: dict[Path, tuple[Any, bytes]] = {}  # each module's spec, and its source when we first met that spec


def is_named(name: object) -> bool:
    """Whether this is written as `package.module:name`."""
    module, _, attribute = str(name).partition(":")
    return isinstance(name, str) and all(map(str.isidentifier, f"{module}.{attribute}".split(".")))


@dataclass(frozen=True)
class Plugin:
    """Makes a fresh copy of a user's estimator for each fit."""

    name: str
    digest: str  # changes with its code and its parameters
    code: str = ""  # changes with its code alone
    prototype: Any = field(default=None, compare=False)  # if it was given as an object

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, given: Any) -> "Plugin":
        if not isinstance(given, str):
            given = given() if isinstance(given, type) else given
            return cls(type(given).__name__, uuid4().hex, prototype=given)
        estimator = _call(given)
        code = _code_digest(given)
        return cls(given, code + _parameter_digest(estimator), code)

    def make(self, seed: int | None = None, needs: Sequence[str] = ()) -> Any:
        """An unfitted estimator. Each `random_state` that it leaves as None becomes the seed."""
        from sklearn.base import clone

        estimator = _call(self.name) if self.prototype is None else clone(self.prototype, safe=False)
        if self.code and _code_digest(self.name) != self.code:
            raise ValueError(
                f"this process has other code for {self.name} than the command; restart the workers"
            )
        if missing := [name for name in needs if not callable(getattr(estimator, name, None))]:
            raise ValueError(
                f"{self.name} gives a {type(estimator).__name__}, which has no method {missing[0]}"
            )
        if seed is not None and hasattr(estimator, "get_params"):
            parameters = estimator.get_params().items()
            unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
            estimator.set_params(**dict.fromkeys(unset, seed))
        return estimator


def why_unsavable(role: str, name: object) -> str:
    return (
        f"a model with the {role} {name} cannot be saved: that {role} is your own code, and loading a model "
        "file never runs code. Use it in an experiment, or fit a ChipClassifier and pickle that"
    )


def _call(name: str) -> Any:
    module, _, attributes = name.partition(":")
    try:
        found = import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
        return found()  # type: ignore[operator]
    except Exception as error:  # the user's code may raise anything
        raise ValueError(f"{name} cannot be made: {type(error).__name__}: {error}") from error


def _parameter_digest(estimator: Any) -> str:
    import joblib

    try:
        return joblib.hash(estimator)[:16]
    except Exception:  # as for a lambda: with no way to compare it, no old result is reused
        return uuid4().hex[:16]


def _code_digest(name: str) -> str:
    """Of the module and of all the user's modules that it imports, and the versions of installed ones."""
    first = name.partition(":")[0]
    found: dict[str, str] = {}
    versions: dict[str, str] = {}
    waiting = [first]
    while waiting:
        module = waiting.pop()
        top = module.partition(".")[0]
        if module in found or top in _OURS or top in sys.stdlib_module_names:
            continue
        path = _source_file(module)
        own = path and (top == first.partition(".")[0] or not any(map(path.is_relative_to, _INSTALLED)))
        if path and own:
            source = _source(module, path)
            found[module] = hashlib.sha256(source).hexdigest()
            waiting += _imports(source, module if path.stem == "__init__" else module.rpartition(".")[0])
            waiting.append(module.rpartition(".")[0] or module)
        else:
            versions[top] = _version(top)
    return hashlib.sha256(repr([sorted(found.items()), sorted(versions.items())]).encode()).hexdigest()[:16]


def _source_file(module: str) -> Path | None:
    """Found without importing it."""
    if loaded := getattr(sys.modules.get(module), "__file__", None):
        return Path(loaded) if loaded.endswith(".py") else None
    top, *rest = module.split(".")
    folders = getattr(sys.modules.get(top), "__path__", None) or [Path(folder, top) for folder in sys.path]
    stems = (Path(folder, *rest).absolute() for folder in folders)
    files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
    return next(filter(Path.is_file, files), None)


def _source(module: str, path: Path) -> bytes:
    """The code that this process runs, which is not the file's if that was edited after its import."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if spec is None or _sources.get(path, (None,))[0] is not spec:
        _sources[path] = spec, path.read_bytes()
    return _sources[path][1]


@cache
def _imports(source: bytes, package: str) -> list[str]:
    """Every module that the source may import, inside functions too."""
    modules = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            modules += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return modules


@cache
def _distributions() -> Any:
    return metadata.packages_distributions()


@cache
def _version(package: str) -> str:
    return " ".join(map(metadata.version, _distributions().get(package, ())))
