"""Each day of an audit as a chart: a lane for each class, with its flows under its rules' windows."""

from datetime import datetime, tzinfo
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from flowlab.auditing.finding import NO_LABEL, Day, Lane, Timeline
from flowlab.base.report import Block, Chart, Section, printable
from flowlab.base.times import SECOND
from flowlab.base.wording import counted, duration_text
from flowlab.report.render.figures import GRID, MUTED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FLOWS, DISAGREEING, WINDOW = "#2f6c9e", "#d7301f", "#fbe9b7"

_TICK_STEPS = [step * SECOND for step in (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 7200, 10800)]
_MOST_TICKS, _LONGEST_NAME = 11, 30
_LOWEST, _TALLEST = 0.18, 0.8  # bars, as shares of a lane
_LANE_INCHES, _AXIS_INCHES, _NAMES_SHARE = 0.34, 0.3, 0.19


def timeline_section(timeline: Timeline, *, has_pack: bool) -> Section | None:
    if not timeline.days:
        return None
    key = f"Blue bars count flows by their start, on a logarithmic scale. Times are in {timeline.zone}."
    if has_pack:
        key += " Yellow marks the time of an attack."
    if any(any(lane.disagreeing) for day in timeline.days for lane in day.lanes):
        key += " Red flows have a label in dispute, or continue an attack beyond that time."
    blocks: list[Block] = [key, *day_charts(timeline)]
    if timeline.days_left_out:
        blocks.append(f"Quieter days left out: {timeline.days_left_out:,}.")
    return Section("Timeline", blocks)


def day_charts(timeline: Timeline) -> list[Chart]:
    return [_day_chart(day, timeline.zone) for day in timeline.days]


def _day_chart(day: Day, zone: tzinfo) -> Chart:
    start = datetime.fromtimestamp(day.start // SECOND, zone)
    height = _AXIS_INCHES + _LANE_INCHES * len(day.lanes)
    note = f"{counted(day.flows, 'flow')}, in steps of {duration_text(day.step)}."
    return Chart(
        f"{start:%A %Y-%m-%d}", partial(_draw, day, zone), height, note, f"timeline-{start:%Y-%m-%d}"
    )


def _draw(day: Day, zone: tzinfo, figure: "Figure") -> None:
    """The x axis counts bins. Margins are fixed, so that the days line up.

    Names and times are plain text, since matplotlib's ticks would take half of the time.
    """
    bottom = _AXIS_INCHES / figure.get_figheight()
    figure.set_layout_engine(None)
    axes = figure.add_axes((_NAMES_SHARE, bottom, 0.98 - _NAMES_SHARE, 1 - bottom))
    bins, lanes = len(day.lanes[0].flows), len(day.lanes)
    left, right = -0.01 * bins, 1.01 * bins
    axes.set(xlim=(left, right), ylim=(0, lanes))
    axes.set_axis_off()
    for place, lane in enumerate(reversed(day.lanes)):
        _draw_lane(axes, day, lane, place)
        axes.text(
            2 * left, place + 0.45, _shortened(printable(lane.label or NO_LABEL)), ha="right", va="center"
        )
    ticks = _ticks(day, bins, zone)
    for place_in_day, clock in ticks.items():
        axes.text(place_in_day, -0.2, clock, color=MUTED, ha="center", va="top")
    axes.vlines(list(ticks), 0, lanes, color=GRID, linewidth=0.8, zorder=0.5)
    axes.hlines(range(lanes), left, right, color=GRID, linewidth=0.8, zorder=0.5)


def _draw_lane(axes: "Axes", day: Day, lane: Lane, place: int) -> None:
    spans = [((start - day.start) / day.step, (end - start) / day.step) for start, end in lane.windows]
    if spans:
        axes.broken_barh(spans, (place, 0.9), facecolor=WINDOW, edgecolor="#c99700", linewidth=0.6)
    peak = max(max(each.flows) for each in day.lanes)
    for counts, colour in ((lane.flows, FLOWS), (lane.disagreeing, DISAGREEING)):
        if not len(bins := np.flatnonzero(counts)):
            continue
        heights = _LOWEST + (_TALLEST - _LOWEST) * np.log(np.take(counts, bins)) / np.log(peak + 1)
        # One path for all bars: a patch for each would take seconds.
        xs = (bins[:, None] + [0, 0, 1, 1]).ravel()
        ys = (heights[:, None] * [0, 1, 1, 0]).ravel() + place
        axes.fill_between(xs, place, ys, color=colour, linewidth=0, zorder=2)


def _ticks(day: Day, bins: int, zone: tzinfo) -> dict[float, str]:
    length = bins * day.step
    step = next((step for step in _TICK_STEPS if length <= _MOST_TICKS * step), _TICK_STEPS[-1])
    offset = datetime.fromtimestamp(day.start // SECOND, zone).utcoffset()
    local = day.start + int(offset.total_seconds() if offset else 0) * SECOND
    elapsed = range(-local % step, length + 1, step)
    pattern = "%H:%M" if step >= 60 * SECOND else "%H:%M:%S"
    clock = [datetime.fromtimestamp((day.start + each) // SECOND, zone).strftime(pattern) for each in elapsed]
    return {each / day.step: text for each, text in zip(elapsed, clock, strict=True)}


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
