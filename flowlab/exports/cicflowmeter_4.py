"""For scripts that read the original CICFlowMeter's files: its headers and times, over corrected values."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import cast

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.progress import log
from flowlab.base.times import EPOCH, SECOND, parse_zone
from flowlab.exports.cicflowmeter import TIMEOUTS, corrected
from flowlab.exports.layout import Convert, Layout, numbers
from flowlab.schema.columns import FEATURE_NAMES
from flowlab.sources.opened import Dataset, with_columns
from flowlab.tables.formats import CICIDS2017
from flowlab.tables.times import FIRST_MORNING_HOUR, Recording

_ADDED_SINCE_VERSION_4 = (
    *("Fwd RST Flags", "Bwd RST Flags", "Bwd Act Data Pkts", "Bwd Seg Size Min", "ICMP Code", "ICMP Type"),
    *("Fwd TCP Retrans. Count", "Bwd TCP Retrans. Count", "Total TCP Retrans. Count"),
    "Total Connection Flow Time",
)
# As in the published files, with their stray spaces, and with one column twice.
_TITLES_OF_2017 = (
    "Flow ID, Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp, Flow Duration,"
    " Total Fwd Packets, Total Backward Packets,Total Length of Fwd Packets, Total Length of Bwd Packets,"
    " Fwd Packet Length Max, Fwd Packet Length Min, Fwd Packet Length Mean, Fwd Packet Length Std,"
    "Bwd Packet Length Max, Bwd Packet Length Min, Bwd Packet Length Mean, Bwd Packet Length Std,"
    "Flow Bytes/s, Flow Packets/s, Flow IAT Mean, Flow IAT Std, Flow IAT Max, Flow IAT Min,Fwd IAT Total,"
    " Fwd IAT Mean, Fwd IAT Std, Fwd IAT Max, Fwd IAT Min,Bwd IAT Total, Bwd IAT Mean, Bwd IAT Std,"
    " Bwd IAT Max, Bwd IAT Min,Fwd PSH Flags, Bwd PSH Flags, Fwd URG Flags, Bwd URG Flags,"
    " Fwd Header Length, Bwd Header Length,Fwd Packets/s, Bwd Packets/s, Min Packet Length,"
    " Max Packet Length, Packet Length Mean, Packet Length Std, Packet Length Variance,FIN Flag Count,"
    " SYN Flag Count, RST Flag Count, PSH Flag Count, ACK Flag Count, URG Flag Count, CWE Flag Count,"
    " ECE Flag Count, Down/Up Ratio, Average Packet Size, Avg Fwd Segment Size, Avg Bwd Segment Size,"
    " Fwd Header Length,Fwd Avg Bytes/Bulk, Fwd Avg Packets/Bulk, Fwd Avg Bulk Rate, Bwd Avg Bytes/Bulk,"
    " Bwd Avg Packets/Bulk,Bwd Avg Bulk Rate,Subflow Fwd Packets, Subflow Fwd Bytes, Subflow Bwd Packets,"
    " Subflow Bwd Bytes,Init_Win_bytes_forward, Init_Win_bytes_backward, act_data_pkt_fwd,"
    " min_seg_size_forward,Active Mean, Active Std, Active Max, Active Min,Idle Mean, Idle Std, Idle Max,"
    " Idle Min, Label"
)


def _version_4(dataset: Dataset, zone: str | None) -> Convert:
    def text(time: datetime) -> str:
        return f"{time:%d/%m/%Y %I:%M:%S} {'AM' if time.hour < 12 else 'PM'}"  # %p follows the locale

    return _converter(dataset, zone, text, 1, "")


def _files_of_2017(dataset: Dataset, zone: str | None) -> Convert:
    """Readers take times of the published week for its testbed's, and early hours for its afternoons."""
    week = cast(Recording, CICIDS2017.clock.recording)
    is_that_week = zone is not None and _has_flows_near(dataset, week)

    def text(time: datetime) -> str:
        half = " AM" if is_that_week and 0 < time.hour < FIRST_MORNING_HOUR else ""
        return f"{time.day}/{time.month}/{time.year} {time.hour}:{time.minute:02}{half}"

    zone = week.zone if is_that_week else zone
    version_4 = _converter(dataset, zone, text, 60, " --date-order dmy --clock 24h")

    def convert(table: pa.Table, rows_before: int) -> pa.Table:
        theirs = version_4(table, rows_before)
        labels = table["label"].cast(pa.string()).fill_null(theirs["Label"])  # they know no attempts
        theirs = with_columns(theirs, {"Label": labels})
        place = theirs.column_names.index("Fwd Bytes/Bulk Avg")
        theirs = theirs.add_column(place, "again", theirs["Fwd Header Length"])
        return theirs.rename_columns(_TITLES_OF_2017.split(","))

    return convert


def _converter(
    dataset: Dataset, zone: str | None, text: Callable[[datetime], str], step: int, read_options: str
) -> Convert:
    """With a `zone`, times are cut to a `step` of seconds, and each is formatted once."""
    as_corrected, clock = corrected(dataset), parse_zone(zone) if zone else None
    log.info(
        "The headers are those of the original CICFlowMeter, and the values are the corrected ones. "
        "A model of that tool's own files has learnt its bugs, and may not fit these."
    )
    if zone:
        log.info(
            f"The times are day first, in {zone}. "
            f"To read them with flowlab, give --timezone {zone}{read_options}."
        )

    def convert(table: pa.Table, rows_before: int) -> pa.Table:
        theirs = as_corrected(table, rows_before).drop_columns(_ADDED_SINCE_VERSION_4)
        if not clock:
            return with_columns(theirs, {"Timestamp": theirs["Timestamp"].cast(pa.timestamp("us", "UTC"))})
        steps, codes = np.unique(numbers(table, "start_time") // (step * SECOND), return_inverse=True)
        texts = [text((EPOCH + timedelta(seconds=each * step)).astimezone(clock)) for each in steps.tolist()]
        return with_columns(theirs, {"Timestamp": arrow.from_codes(codes, texts)})

    return convert


def _has_flows_near(dataset: Dataset, week: Recording) -> bool:
    """A day to either side allows for any zone."""
    first = datetime(*week.first_day) - timedelta(days=1)
    last = datetime(*week.last_day) + timedelta(days=2)
    start, end = (np.datetime64(each, "ns").astype(np.int64) for each in (first, last))
    columns = (numbers(dataset.reader.read(part, ["start_time"]), "start_time") for part in dataset.parts)
    return any(((times >= start) & (times < end)).any() for times in columns)


LAYOUTS = (
    Layout("cicflowmeter-4", _version_4, "cic", TIMEOUTS, FEATURE_NAMES),
    Layout("cicids2017", _files_of_2017, "cic", TIMEOUTS, FEATURE_NAMES),
)
