"""Draws docs/accuracy.png from the file that `perfmodel calibrate --from-scratch --held-out` writes."""

import sys

import matplotlib.pyplot as plt
import pandas as pd

TABLES = (
    "deepbench.conv", "deepbench.gemm", "deepbench.rnn", "benanza_layers.conv",
    "benanza_algos.conv", "benanza_layers.pointwise", "cde_layers.conv", "neusight.conv",
    "neusight.gemm", "vidur.gemm", "aiconfigurator.gemm", "aiconfigurator.attention",
)  # fmt: skip


def main(held_out: str, picture: str) -> None:
    rows = pd.read_csv(held_out).query("split == 'shapes'")
    figure, grid = plt.subplots(3, 4, figsize=(12, 9), layout="constrained")
    for axes, table in zip(grid.flat, TABLES, strict=True):
        own = rows[rows.table == table]
        measured_us = own.time_s * 1e6
        for column, label, colour in (("roofline_s", "fitted roofline", "0.75"), ("predicted_s", "perfmodel", "C0")):
            axes.loglog(measured_us, own[column] * 1e6, ".", markersize=1.5, color=colour, label=label)
        ends = measured_us.min() / 2, measured_us.max() * 2
        axes.plot(ends, ends, color="black", linewidth=0.5)
        axes.set(title=table, xlim=ends, ylim=ends, aspect="equal")
    grid.flat[0].legend(markerscale=8, frameon=False)
    figure.supxlabel("measured time (µs)")
    figure.supylabel("predicted time for shapes left out of the fit (µs)")
    figure.savefig(picture, dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])
