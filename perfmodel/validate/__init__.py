"""Predictions for measurement tables, their errors, and the fitting of constants.

`perfmodel.validate` is also the name of a public function, so calling this package calls that.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return import_module("perfmodel.api.tables").validate(*arguments, **options)


sys.modules[__name__].__class__ = _Callable
