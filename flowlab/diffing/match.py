"""Which flows of two sources are the same traffic: those of one conversation that overlap in time.

DuckDB does the work, on one shard. No step lists every overlap, so a much repeated 5-tuple costs no more
than any other.
"""

from collections import Counter
from enum import IntEnum

import pyarrow as pa

from flowlab.base.database import Database
from flowlab.base.times import SECOND
from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.sides import Sides

_MICROSECOND, _MILLISECOND = 10**3, 10**6
_ZONE_STEP = 15 * 60 * SECOND


class Boundary(IntEnum):
    """Every row of either side is exactly one of these."""

    SAME = 0
    RESIZED = 1
    SPLIT = 2
    MERGED = 3
    REGROUPED = 4
    ONLY_OLD = 5
    ONLY_NEW = 6
    UNIDENTIFIED = 7


# A flow travels through the queries as one number, which sorts in row order and spares joins for the rest.
_MACROS = """
    CREATE MACRO flow_of(number, class, ascending, attempted) AS
        (number << 24) + (class << 2) + 2 * ascending::INT + attempted::INT;
    CREATE MACRO number_of(flow) AS flow >> 24;
    CREATE MACRO class_of(flow) AS ((flow & 16777215) >> 2)::INT;
    CREATE MACRO direction_of(flow) AS flow & 2;
    CREATE MACRO attempt_of(flow) AS flow & 1;
    CREATE MACRO traits_of(flow) AS flow & 16777215;
    CREATE MACRO is_new(flow) AS number_of(flow) >= {first_new};
    CREATE MACRO timed(moment, flow) AS moment * 18446744073709551616 + flow;
    CREATE MACRO time_in(timed) AS (timed >> 64)::BIGINT;
    CREATE MACRO flow_in(timed) AS (timed & 9223372036854775807)::BIGINT;
"""
# Among equal candidates, a flow takes one of its own class and direction: no change is made up.
_LIKENESSES = ("traits_of(flow)", "class_of(flow)", "broadest", "direction_of(flow)")


def match(db: Database, sides: Sides, classes: DiffClasses) -> None:
    """Make the view `matches`: each flow with its partner, once, or with null if it has none.

    Its columns are `old`, `new`, `new_start`, `boundary`, and `chain`, which the pairs of one split, merge or
    regrouping share. The database must hold a shard's `old_rows` and `new_rows`.
    """
    db.execute(_MACROS.format(first_new=sides.new.first))
    likenesses = [each for each in _LIKENESSES if each != "broadest" or classes.refinements]
    _describe_flows(db, sides, classes)
    _pair_identical(db, likenesses)
    _pair_overlapping(db, likenesses)
    db.execute(f"""
        CREATE VIEW single AS
        SELECT flow, if(is_new(flow), {Boundary.ONLY_NEW}, {Boundary.ONLY_OLD}) AS boundary FROM alone
        UNION ALL SELECT flow, {Boundary.UNIDENTIFIED} FROM unidentified;
        CREATE VIEW matches AS
        SELECT old, new, new_start, {Boundary.SAME} AS boundary, NULL::BIGINT AS chain FROM identical
        UNION ALL FROM overlapping
        UNION ALL SELECT flow, NULL, NULL, boundary, NULL FROM single WHERE NOT is_new(flow)
        UNION ALL SELECT NULL, flow, NULL, boundary, NULL FROM single WHERE is_new(flow)""")


def clock_shifts(db: Database) -> Counter[int]:
    """How far apart the unmatched flows of each conversation are, in nanoseconds of whole quarter hours."""
    pairs = _pairs_in_turn("alone", "conversation", order="start, flow")
    steps = f"round((new_start - old_start) / {_ZONE_STEP})::BIGINT"
    votes = db.sql(f"SELECT {steps}, count(*) FROM ({pairs}) GROUP BY ALL").fetchall()
    return Counter({steps * _ZONE_STEP: count for steps, count in votes})


def _describe_flows(db: Database, sides: Sides, classes: DiffClasses) -> None:
    """Flows with the same `conversation`, `tick` and `extent` are the same as far as both clocks can tell.

    A clock that writes whole minutes may hide almost a minute more, which `latest_end` allows for.
    """
    for name, codes in zip(Sides._fields, classes.codes, strict=True):
        broadest = [classes.broadest[code] for code in codes]
        table = pa.table({"spelling": range(-1, len(codes) - 1), "class": codes, "broadest": broadest})
        db.from_arrow(table).to_table(f"{name}_classes")
    resolution = max(side.source.time_resolution_ns() for side in sides)
    extent = f"coalesce(end_time, 0) // {resolution}"
    if resolution > _MILLISECOND and all(side.has("duration") for side in sides):
        seconds = f"if(isnan(duration), 0, least(greatest(duration, 0), {SECOND}))"
        extent = f"round({seconds} * {SECOND // _MICROSECOND})::BIGINT"
    db.execute(f"""
        CREATE VIEW described AS
        SELECT flow_of(number, class, ascending, coalesce(attempted, false)) AS flow, conversation,
            start_time // {resolution} AS tick, {extent} AS extent, start_time AS start,
            greatest(start_time, end_time) + resolution - 1 AS latest_end, broadest,
            src_ip IS NOT NULL AND dst_ip IS NOT NULL AND start_time IS NOT NULL AS is_identified
        FROM (
            SELECT * EXCLUDE (flow_id) FROM old_rows JOIN old_classes USING (spelling)
            UNION ALL SELECT * EXCLUDE (flow_id) FROM new_rows JOIN new_classes USING (spelling)
        );
        CREATE VIEW flows AS SELECT * EXCLUDE (is_identified) FROM described WHERE is_identified;
        CREATE TABLE unidentified AS SELECT flow FROM described WHERE NOT is_identified""")


def _pair_identical(db: Database, likenesses: list[str]) -> None:
    """These pair off first, or a coarse clock would chain together flows that only reuse their ports.

    Makes `identical` and `rest`. Most flows have one twin or none, which one grouping settles.
    """
    slot = "conversation, tick, extent"
    db.execute(f"""
        CREATE TABLE slots AS
        SELECT {slot}, min(flow) AS old, max(flow) AS new, count(*) AS size,
            arg_max(start, flow) AS start, max(latest_end) AS latest_end, max(broadest) AS broadest,
            is_new(new) AND NOT is_new(old) AS has_both, size = 2 AND has_both AS is_pair
        FROM flows GROUP BY {slot};
        CREATE TABLE rest AS
        SELECT flows.*, has_both FROM flows JOIN (FROM slots WHERE size > 1 AND NOT is_pair) USING ({slot})
        UNION ALL BY NAME
        SELECT old AS flow, {slot}, start, latest_end, broadest, has_both FROM slots WHERE size = 1;
        CREATE TABLE twins AS SELECT old, new, start AS new_start FROM slots LIMIT 0;
        CREATE VIEW identical AS FROM twins UNION ALL SELECT old, new, start FROM slots WHERE is_pair""")
    for likeness in (*likenesses, "has_both"):
        if not _has_rows(db, "rest WHERE has_both"):
            break
        pairs = _pairs_in_turn("(FROM rest WHERE has_both)", f"{slot}, {likeness}", order="flow")
        db.execute(f"""
            INSERT INTO twins SELECT old, new, new_start FROM ({pairs});
            DELETE FROM rest WHERE flow IN (SELECT unnest([old, new]) FROM twins)""")


def _has_rows(db: Database, rows: str) -> bool:
    return bool(db.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchall())


def _pairs_in_turn(flows: str, group: str, *, order: str) -> str:
    """Within each group, the first old flow with the first new one, then the second with the second..."""
    return f"""
        SELECT min(flow) AS old, max(flow) AS new,
            arg_min(start, flow) AS old_start, arg_max(start, flow) AS new_start
        FROM (
            SELECT *, row_number() OVER (PARTITION BY {group}, is_new(flow) ORDER BY {order}) AS turn
            FROM {flows}
        )
        GROUP BY {group}, turn HAVING count(*) = 2"""


def _pair_overlapping(db: Database, likenesses: list[str]) -> None:
    """Makes `overlapping` and `alone` of the `rest`."""
    db.execute(f"""
        CREATE TABLE met AS {_with_partners("rest", "conversation")};
        DROP TABLE rest;
        CREATE TABLE alone AS SELECT flow, conversation, start FROM met WHERE partner IS NULL""")
    _find_chains(db)
    regrouped = f"chained SEMI JOIN (FROM chains WHERE boundary = {Boundary.REGROUPED}) USING (head)"
    for likeness in reversed(likenesses) if _has_rows(db, regrouped) else ():
        db.execute(f"""
            UPDATE chained SET partner = alike.partner
            FROM ({_with_partners(regrouped, f"conversation, {likeness}")}) alike
            WHERE chained.flow = alike.flow AND chained.partner <> alike.partner""")
    db.execute("""
        CREATE TABLE overlapping AS
        SELECT old, new, start AS new_start, boundary, chain
        FROM (SELECT DISTINCT least(flow, partner) AS old, greatest(flow, partner) AS new FROM chained)
        JOIN (FROM chained WHERE is_new(flow)) ON flow = new
        JOIN chains USING (head);
        DROP TABLE chained;
        DROP TABLE chains""")


def _find_chains(db: Database) -> None:
    """Makes `chained` and `chains`.

    In order of `met`, a flow is the `head` of a new chain of overlaps if all before it have ended by then.
    """
    in_order = "PARTITION BY conversation ORDER BY met, flow ROWS BETWEEN UNBOUNDED PRECEDING AND"
    db.execute(f"""
        CREATE TABLE chained AS
        SELECT * EXCLUDE (met, begins), flow_in(max(begins) OVER ({in_order} CURRENT ROW)) AS head
        FROM (
            SELECT *, if(max(latest_end) OVER earlier >= met, NULL, timed(met, flow)) AS begins
            FROM met WHERE partner IS NOT NULL
            WINDOW earlier AS ({in_order} 1 PRECEDING)
        );
        DROP TABLE met;
        CREATE TABLE chains AS
        SELECT head, number_of(min(flow)) AS chain,
            if(count_if(NOT is_new(flow)) = 1,
                if(count(*) = 2, {Boundary.RESIZED}, {Boundary.SPLIT}),
                if(count_if(is_new(flow)) = 1, {Boundary.MERGED}, {Boundary.REGROUPED})) AS boundary
        FROM chained GROUP BY head""")


def _with_partners(flows: str, group: str) -> str:
    """Each flow with a `partner` on the other side that overlaps it, or null, and the time when they `met`.

    That is the earlier flow of its group that ends last, if it is still open, or else the next to start.
    Aggregates find both, as `first_value(... IGNORE NULLS)` takes quadratic time on a long run of one side.
    """

    def of_other_side(aggregate: str, value: str, window: str) -> str:
        old, new = f"if(is_new(flow), NULL, {value})", f"if(is_new(flow), {value}, NULL)"
        return f"if(is_new(flow), {aggregate}({old}) OVER {window}, {aggregate}({new}) OVER {window})"

    in_order = f"PARTITION BY {group} ORDER BY start, flow ROWS BETWEEN"
    return f"""
        SELECT flow, conversation, start, latest_end, broadest,
            CASE WHEN time_in(longest) >= start THEN flow_in(longest)
                WHEN time_in(next) <= latest_end THEN flow_in(next) END AS partner,
            if(time_in(longest) >= start, start, time_in(next)) AS met
        FROM (
            SELECT *, {of_other_side("max", "ending", "earlier")} AS longest,
                {of_other_side("min", "starting", "later")} AS next
            FROM (SELECT *, timed(latest_end, flow) AS ending, timed(start, flow) AS starting FROM {flows})
            WINDOW earlier AS ({in_order} UNBOUNDED PRECEDING AND CURRENT ROW),
                later AS ({in_order} CURRENT ROW AND UNBOUNDED FOLLOWING)
        )"""
