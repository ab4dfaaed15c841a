"""Expands the layers of a net.yaml, with their blocks, repeats and branches, into a flat graph."""

from collections import Counter
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from perfmodel.gpuspecs.errors import unknown_name
from perfmodel.gpuspecs.yamlfile import Section
from perfmodel.model.network.entries import Entry
from perfmodel.model.network.graph import Layer
from perfmodel.model.network.operators import OPERATORS, find_operator
from perfmodel.model.network.operators.base import Operator

MAX_REPEAT = 10_000
MAX_ENTRIES = 100_000  # layers and blocks, once expanded
MAX_NESTING = 32

Name = Annotated[str, Meta(min_length=1, max_length=200)] | int
Entries = Annotated[list[Any], Meta(min_length=1)]

_KEY_SYNONYMS = {"input": "inputs", "is_causal": "causal", "axis": "dim"}


class Common(Struct, frozen=True):
    """The keys that any entry may have."""

    op: str = "sequential"
    name: Name | None = None
    inputs: Name | Annotated[list[Name], Meta(min_length=1)] | None = None
    repeat: Annotated[int, Meta(ge=1, le=MAX_REPEAT)] | None = None
    first: dict[str, Any] | None = None
    enabled: bool = field(default=True, name="if")
    weights_from: Name | None = None


class Block(Struct, frozen=True):
    layers: Entries
    params: dict[str, Any] = {}


class Sequential(Struct, frozen=True):
    layers: Entries


class Residual(Struct, frozen=True):
    layers: Entries
    shortcut: list[Any] = []
    inplace: bool = False


class Branches(Struct, frozen=True):
    branches: Annotated[list[list[Any]], Meta(min_length=2)]
    merge: Literal["concat", "add", "mul"] = "concat"
    dim: int = 1


COMMON_KEYS = Common.__struct_encode_fields__
GROUPS: dict[str, type[Sequential | Residual | Branches]] = {
    "sequential": Sequential,
    "residual": Residual,
    "branches": Branches,
}


class Scope(Struct, frozen=True):
    prefixes: tuple[str, ...] = ("",)
    """Of the names in the enclosing blocks, innermost first."""
    arguments: dict[str, Any] = {}
    depth: int = 0


def _written_names(value: object) -> set[str]:
    if isinstance(value, dict):
        return _written_names(list(value.values())) | {str(value.get("name")).lower()}
    if isinstance(value, list):
        return {name for item in value if isinstance(item, dict | list) for name in _written_names(item)}
    return set()


class Expander:
    """Collects `layers`. Each method takes the names of an entry's inputs and returns that of its output."""

    def __init__(self, document: Entry, blocks: dict[str, Block], inputs: list[str]) -> None:
        self.layers: list[Layer] = []
        self._blocks = blocks
        self._outputs = {name: name for name in inputs}  # by lower-case name; a block's is its last layer's
        self._taken = set(inputs)
        self._reserved = _written_names(document.values)
        self._counts: Counter[str] = Counter()
        self._entries = 0

    def sequence(self, items: list[Any], parent: Entry, scope: Scope, sources: tuple[str, ...]) -> str:
        if scope.depth > MAX_NESTING:
            raise parent.error(f"blocks are nested over {MAX_NESTING} deep; does one contain itself?")
        for item in items:
            sources = self._entry(self._read(item, parent, scope), scope, sources)
        return sources[0]

    def _read(self, item: object, parent: Entry, scope: Scope) -> Entry:
        if isinstance(item, str):
            return Entry({"op": self._fill(item, parent, scope, "")}, parent.section, parent.file)
        if not isinstance(item, Section):
            raise parent.error(f"a layer must be a mapping such as {{op: relu}}, not {item!r:.60}", "layers")
        entry = Entry({}, item, parent.file)
        for key, value in item.items():
            if _KEY_SYNONYMS.get(key) in item:
                raise entry.error(f"key {key!r} repeats {_KEY_SYNONYMS[key]!r}", key)
            nested = key in ("layers", "shortcut", "branches")  # filled when their turn comes
            entry.values[_KEY_SYNONYMS.get(key, key)] = (
                value if nested else self._fill(value, entry, scope, key)
            )
        return entry

    def _fill(self, value: Any, entry: Entry, scope: Scope, key: str) -> Any:
        """Replaces each `$name` with the block's argument."""
        if isinstance(value, str) and value.startswith("$"):
            name = value[1:].lower()
            if name not in scope.arguments:
                cause = unknown_name("block parameter", name, scope.arguments)
                raise entry.error(
                    cause if scope.arguments else f"{value} is no parameter of a block here", key
                )
            return scope.arguments[name]
        if isinstance(value, list):
            return [self._fill(item, entry, scope, key) for item in value]
        if isinstance(value, dict):
            return {name: self._fill(item, entry, scope, key) for name, item in value.items()}
        return value

    def _count(self, entry: Entry) -> None:
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise entry.error(f"the network is over the limit of {MAX_ENTRIES:,} layers and blocks")

    def _find(self, name: str | int, entry: Entry, scope: Scope, key: str) -> str:
        for prefix in scope.prefixes:
            if found := self._outputs.get(f"{prefix}{name}".lower()):
                return found
        if str(name).lower() in self._reserved:
            raise entry.error(
                f"{key}: {name!r} is not an earlier layer of this block or of one around it", key
            )
        nearby = [known.removeprefix(scope.prefixes[0].lower()) for known in list(self._outputs)[-50:]]
        raise entry.error(f"{key}: {unknown_name('layer', str(name), nearby)}", key)

    def _new_name(self, stem: str, scope: Scope) -> str:
        """relu_1, relu_2 and so on within each block, around the names that the file gives itself."""
        while True:
            self._counts[scope.prefixes[0] + stem] += 1
            name = f"{stem}_{self._counts[scope.prefixes[0] + stem]}"
            if name not in self._reserved and (scope.prefixes[0] + name).lower() not in self._taken:
                return scope.prefixes[0] + name

    def _claim(self, name: str, entry: Entry) -> None:
        if name.lower() in self._taken:
            raise entry.error("the name is already in use", "name")
        self._taken.add(name.lower())

    def _entry(self, entry: Entry, scope: Scope, sources: tuple[str, ...]) -> tuple[str, ...]:
        values, written = entry.values, entry.values.get("name")
        common = (entry if written is None else entry.about(f"layer {written!r:.60}")).convert(Common, values)
        op = common.op.strip().lower()
        if "op" not in values and "branches" in values:
            op = "branches"
        elif "op" not in values and "layers" not in values:
            raise entry.error(f"a layer needs an 'op'; this one has only {', '.join(values) or 'braces'}")
        self._count(entry)
        if not common.enabled:
            return sources
        operator = None if op in self._blocks else find_operator(op)[0]
        kind = operator.names[0] if operator else op
        if common.name is not None:
            name = f"{scope.prefixes[0]}{common.name}"
        else:  # a plain group leaves the names of its layers alone
            name = "" if op in GROUPS and common.repeat is None else self._new_name(kind, scope)
        entry = entry.about(f"layer {name!r} ({kind})" if name else kind)
        if name:
            self._claim(name, entry)
        if common.inputs is not None:
            names = common.inputs if isinstance(common.inputs, list) else [common.inputs]
            sources = tuple(self._find(source, entry, scope, "inputs") for source in names)
        if common.first is not None and common.repeat is None:
            raise entry.error("'first' needs 'repeat'", "first")

        owner = (
            None
            if common.weights_from is None
            else self._find(common.weights_from, entry, scope, "weights_from")
        )
        params = {key: value for key, value in values.items() if key not in COMMON_KEYS}
        for i in range(common.repeat or 1):
            instance = name if common.repeat is None else f"{name}.{i}"
            if common.repeat is not None:
                self._count(entry)
                self._claim(instance, entry)
            call = Entry(
                params | common.first if common.first and not i else params,
                entry.section,
                entry.file,
                entry.subject,
            )
            if op in self._blocks or op in GROUPS:
                if owner:
                    raise entry.error(
                        "weights_from applies to a single layer, not to a block", "weights_from"
                    )
                output = self._group(op, instance, call, scope, sources)
            else:
                output = self._add(instance, self._operator(op, call), call, sources, owner)
            sources = (output, *sources[1:])
            self._outputs[instance.lower()] = self._outputs[name.lower()] = output
        return sources[:1]

    def _operator(self, op: str, call: Entry) -> Operator:
        schema, spatial_dims = find_operator(op)
        if schema is None:
            raise call.error(unknown_name("op", op, [*sorted(OPERATORS), *GROUPS, *self._blocks]), "op")
        call.check_keys(call.values, schema.__struct_encode_fields__ + COMMON_KEYS)
        values = {
            key: value.lower() if isinstance(value, str) else value for key, value in call.values.items()
        }
        return call.convert(schema, {"spatial_dims": spatial_dims} | values)

    def _add(
        self, name: str, operator: Operator, call: Entry, sources: tuple[str, ...], owner: str | None = None
    ) -> str:
        layer = Layer(name=name, operator=operator, inputs=sources, weights_from=owner, place=call.place())
        self.layers.append(layer)
        return name

    def _group(self, op: str, name: str, call: Entry, scope: Scope, sources: tuple[str, ...]) -> str:
        prefixes = (f"{name}.", *scope.prefixes) if name else scope.prefixes
        if block := self._blocks.get(op):
            call.check_keys(call.values, (*block.params, *COMMON_KEYS))
            arguments = block.params | call.values
            if missing := [key for key, value in arguments.items() if value is None]:
                raise call.error(f"missing key {missing[0]}")
            for key, source in zip(("input", "input2", "input3"), sources, strict=False):
                self._outputs[f"{name}.{key}".lower()] = source
            return self.sequence(block.layers, call, Scope(prefixes, arguments, scope.depth + 1), sources[:1])

        call.check_keys(call.values, GROUPS[op].__struct_encode_fields__ + COMMON_KEYS)
        values = {
            key: value.lower() if isinstance(value, str) else value for key, value in call.values.items()
        }
        group, scope = call.convert(GROUPS[op], values), Scope(prefixes, scope.arguments, scope.depth + 1)
        if isinstance(group, Sequential):
            return self.sequence(group.layers, call, scope, sources)
        params: dict[str, int]
        if isinstance(group, Residual):
            paths, merge, params = [group.layers, group.shortcut], "add", {"inplace": group.inplace}
        else:
            paths, merge, params = group.branches, group.merge, {"dim": group.dim}
        ends = tuple(self.sequence(path, call, scope, sources) for path in paths)
        merged = self._new_name(merge, scope)
        self._claim(merged, call)
        self._outputs[merged.lower()] = merged
        return self._add(merged, call.convert(OPERATORS[merge], params), call, ends)
