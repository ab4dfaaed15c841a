"""The mappings of a net.yaml, checked against their schemas with errors that give the line."""

import re
import reprlib
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec

from perfmodel.gpuspecs.errors import InputError, unknown_name
from perfmodel.gpuspecs.yamlfile import Section

S = TypeVar("S", bound=msgspec.Struct)


class Entry(msgspec.Struct, frozen=True):
    """A mapping's values, with block parameters filled in, and where they stand."""

    values: dict[str, Any]
    section: Section
    file: str
    subject: str = ""

    def place(self, key: str = "") -> str:
        return f"{self.file}, line {self.section.key_lines.get(key, self.section.line)}"

    def error(self, cause: str, key: str = "") -> InputError:
        return InputError(": ".join(filter(None, (self.place(key), self.subject, cause))))

    def about(self, subject: str) -> "Entry":
        return Entry(self.values, self.section, self.file, subject)

    def check_keys(self, known: Collection[str]) -> None:
        for key in self.values:
            if key.endswith(")"):  # YAML splits Python's (3, 3) at the comma
                raise self.error("lists go in square brackets, as in [3, 3]", key)
            if key not in known:
                raise self.error(unknown_name("key", key, known), key)

    def convert(self, schema: type[S], values: dict[str, Any]) -> S:
        """Lax conversion takes 1e3 and "64" for integers. Keys outside the schema are ignored."""
        try:
            return msgspec.convert(values, schema, strict=False)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).replace("`", "").partition(" - at $.")
        key = re.split(r"\W", path)[0]
        cause = cause.replace("Object missing required field", "missing key").replace(" | null", "")
        cause = re.sub(r", got \w+$", "", cause).replace("array", "list").replace("object", "mapping")
        if key:
            if cause.startswith("Invalid enum"):
                cause = f"expected {' or '.join(_choices(schema, key))}"
            cause = f"{key}: {cause[0].lower()}{cause[1:]}, got {reprlib.repr(values[key])}"
        raise self.error(cause, key)

    def parse(self, schema: type[S]) -> S:
        self.check_keys(schema.__struct_encode_fields__)
        return self.convert(schema, self.values)


def _choices(schema: type[msgspec.Struct], key: str) -> list[str]:
    """The words that a field takes, and whether it takes numbers too."""
    from msgspec import inspect

    (field,) = (field for field in msgspec.structs.fields(schema) if field.encode_name == key)
    info = inspect.type_info(field.type)
    kinds = info.types if isinstance(info, inspect.UnionType) else (info,)
    words = [str(word) for kind in kinds if isinstance(kind, inspect.LiteralType) for word in kind.values]
    return words + ["a number"] * (len(kinds) > 1)
