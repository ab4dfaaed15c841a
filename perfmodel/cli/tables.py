"""The commands that take tables of shapes or measurements."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import perfmodel
from perfmodel.cli import options
from perfmodel.cli.streams import emit, note, progress_bar

if TYPE_CHECKING:
    import pandas as pd

FAILED = 1
_ERRORS = "Errors are absolute, as a share of the measurement. A positive bias predicts too slow."


def _render(frame: "pd.DataFrame", key: str, output_format: str, footer: str = "") -> str:
    from perfmodel.reports.data import to_csv
    from perfmodel.reports.records import render

    header, rows = list(frame.columns), frame.to_numpy(object).tolist()
    if output_format == "csv":
        return to_csv(header, rows)
    return render([dict(zip(header, row, strict=True)) for row in rows], key, output_format, footer)


@click.command(epilog="Example: perfmodel predict examples/shapes.csv -o predicted.csv")
@click.argument("shapes")
@options.table_gpu
@options.model
@options.output("csv", "json")
def predict(shapes: str, output_format: str, output: Path | None, **settings: Any) -> None:
    """Predictions for each row of a CSV table of shapes.

    A row that cannot be predicted stays, with its reason in `error`, and the exit status is 1.
    """
    from perfmodel.validate.predict import misspelt_columns

    predicted = perfmodel.predict(shapes, **settings)
    emit(_render(predicted, "rows", output_format), output)
    note(misspelt_columns(predicted))
    if len(errors := predicted.error[predicted.error != ""]):
        note(
            [
                f"{len(errors)} of {len(predicted)} rows have no prediction; {shapes}, line {errors.index[0]}: {errors.iloc[0]}"
            ]
        )
        raise SystemExit(FAILED)


@click.command(epilog="Example: perfmodel validate measurements/")
@click.argument("tables", nargs=-1)
@options.table_gpu
@options.model
@options.output("table", "json", "csv")
def validate(tables: tuple[str, ...], output_format: str, output: Path | None, **settings: Any) -> None:
    """Errors against measurements, by table and GPU.

    TABLES are CSV files or folders. With none, the built-in checks run, and a failed one sets the exit status.
    """
    report = perfmodel.score(tables, **settings)
    if not tables:
        emit(_render(report, "checks", output_format), output)
        raise SystemExit(0 if report.passed.all() else FAILED)
    footer = f"{_ERRORS}\n`left` counts rows without a prediction; `perfmodel predict` gives the reasons."
    emit(_render(report, "scores", output_format, footer), output)


@click.command(epilog="Example: perfmodel calibrate my-times.csv -o my-calibration.json")
@click.argument("tables", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The calibration to write.",
)
@options.table_gpu
@options.stack
@options.calibration
@click.option(
    "--from-scratch", is_flag=True, help="Fit every constant anew, and cross-validate. Takes minutes."
)
@click.option(
    "--held-out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --from-scratch: write each row's held-out predictions.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(("table", "json", "csv")),
    default="table",
    help="Of the report.",
)
def calibrate(
    tables: tuple[str, ...], output: Path, held_out: Path | None, output_format: str, **settings: Any
) -> None:
    """Constants fitted to measurements, for --calibration.

    By default only the GPUs of the TABLES change; every other prediction stays as it was.
    """
    if held_out and not settings["from_scratch"]:
        raise click.UsageError("--held-out needs --from-scratch")
    for path in (output, held_out):
        if path and not path.parent.is_dir():  # before the fit, not after it
            raise perfmodel.InputError(f"{path}: there is no folder {path.parent}")
    with progress_bar("Fitting") as progress:
        fitted = perfmodel.calibrate(tables, progress=progress, **settings)
    emit(fitted.calibration.to_json(), output)
    if held_out and fitted.held_out is not None:
        emit(_render(fitted.held_out, "rows", "csv"), held_out)
    emit(_render(fitted.report, "scores", output_format, _ERRORS), None)
    note(fitted.notes)
