"""Draws a comparison, one panel a workload."""

import math
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure  # type: ignore[import]

from report import Comparison, number
from workloads import FAULT_TOLERANT, REFERENCES, UNFAIR, ZKLOCK

_COLUMNS = 3
_PANEL_INCHES = (4.2, 2.4)
_COLOURS = {
    **dict.fromkeys((ZKLOCK, UNFAIR), "#0072b2"),
    **dict.fromkeys(FAULT_TOLERANT, "#e69f00"),
    **dict.fromkeys(REFERENCES, "#bbbbbb"),
}


def draw(results: Comparison, stem: Path) -> None:
    """Write `stem`.svg and `stem`.png."""
    rows = math.ceil(len(results) / _COLUMNS)
    width, height = _PANEL_INCHES
    figure = Figure(figsize=(width * _COLUMNS, height * rows), layout="constrained")
    figure.suptitle("Cycles a second: median and range. Grey systems are for reference.")
    for place, (workload, rates) in enumerate(results, 1):
        panel = figure.add_subplot(rows, _COLUMNS, place)
        for name, samples in rates.items():
            middle, high = median(samples), max(samples)
            spread = [[middle - min(samples)], [high - middle]]
            panel.barh(name, middle, xerr=spread, color=_COLOURS[name])
            panel.text(high, name, f" {number(middle)}", va="center")
        panel.set_title(workload.title, loc="left", fontsize="medium")
        panel.invert_yaxis()
        panel.margins(x=0.2)
        panel.set_xticks([])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    for suffix in (".svg", ".png"):
        figure.savefig(stem.with_suffix(suffix))
