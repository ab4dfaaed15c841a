"""Where a command's words go: results to stdout or a file, notes and progress to stderr."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from perfmodel.gpuspecs.errors import InputError


def _write(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(pieces)


def emit(text: str | Iterable[str], output: Path | None) -> None:
    """`text` may come in pieces. A file is replaced only by a whole new one."""
    pieces = [text] if isinstance(text, str) else text
    if output is None:
        for piece in pieces:
            click.echo(piece, nl=False)
        return
    try:
        if output.exists() and not output.is_file():  # a device or a pipe
            _write(output, pieces)
            return
        target = output.resolve()
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            _write(partial, pieces)
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}") from None


def note(notes: Iterable[str]) -> None:
    for text in notes:
        click.echo(f"note: {text}", err=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
