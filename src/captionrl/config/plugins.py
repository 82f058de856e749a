"""Finds the code that settings name: built in, or the user's own as `module:name`."""

import hashlib
import inspect
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from captionrl.errors import UserError

Base = TypeVar("Base")


def allow_project_modules() -> None:
    """Modules in the working folder become importable, after all installed ones."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def load_named(path: str, kind: str = "") -> Any:
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot load {kind}{path}: {error}. Is its module in the project or on PYTHONPATH?") from error


def load_class(path: str, base: type[Base]) -> type[Base]:
    found = load_named(path)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{path} is not a subclass of {base.__module__}.{base.__name__}.")
    return found


def class_in(module: str, base: type[Base]) -> type[Base]:
    """The one subclass that a built-in module defines."""
    classes = inspect.getmembers(import_module(module), inspect.isclass)
    (found,) = (kind for _, kind in classes if kind.__module__ == module and issubclass(kind, base))
    return found


def source_hash(path: str) -> str:
    """Of the module that holds `module:name`, without importing it."""
    module = path.partition(":")[0]
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None or not spec.has_location:
        raise UserError(f"{path}: there is no module '{module}'. Is it in the project or on PYTHONPATH?")
    return hashlib.sha256(Path(str(spec.origin)).read_bytes()).hexdigest()
