"""Everything, beside the captures, that decides a build's rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.version import __version__
from flowlab.building.traffic import traffic_of
from flowlab.labels.engine.apply import Labelled, label_table
from flowlab.labels.language.pack import Pack
from flowlab.labels.traffic import Traffic
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.streams import Stream, plan_streams
from flowlab.meter.capture.survey import Span, survey, with_known_end
from flowlab.meter.decode.stream import PeekedPipe
from flowlab.meter.features.choice import UserFeatures, choose
from flowlab.meter.meter import Meter, Order
from flowlab.meter.options import FlowOptions
from flowlab.meter.overlaps import related_runs
from flowlab.meter.rows import Measured
from flowlab.meter.small_streams import SharedMeter, in_groups
from flowlab.schema.columns import FEATURE_SETS
from flowlab.schema.settings import FlowSettings

ChoosePack = Callable[[Traffic], Pack | None]


@dataclass(frozen=True)
class BuildPlan:
    settings: FlowSettings
    pack: Pack | None = None
    attempted: str = "keep"
    user_features: UserFeatures = ()
    # Choosing the pack may have begun to read it.
    pipe: PeekedPipe | None = field(default=None, compare=False)

    @classmethod
    def of(
        cls,
        files: list[CaptureFile],
        metering: FlowOptions,
        choose_pack: ChoosePack,
        attempted: str,
        storage: Storage,
    ) -> Self:
        settings = metering.settings()
        pipe = PeekedPipe(files[0], settings) if files[0].size is None else None
        pack = choose_pack(traffic_of(files, pipe, partial(cls(settings)._tables, files, storage)))
        if pack and (
            counts := [each.name for each in FEATURE_SETS.get("context", ()) if each.name in pack.columns]
        ):
            raise FlowlabError(
                f"The rules read {counts[0]}, which is known only once all flows are. Build with "
                "--features context --rules none, and then give the rules to 'flowlab label'."
            )
        sets, user_features = choose(metering.features, pack.columns if pack else ())
        return cls(replace(settings, features=sets), pack, attempted, user_features, pipe)

    @property
    def labels_by_path(self) -> bool:
        """Then each file's flows are its own, unless it is a numbered slice."""
        return bool(self.pack and self.pack.reads_paths)

    def groups(self, spans: list[Span], jobs: int) -> list[tuple[Stream, ...]]:
        """The streams, in the groups that share a meter."""
        related = None if self.labels_by_path else partial(related_runs, settings=self.settings, jobs=jobs)
        return in_groups(plan_streams(spans, self.settings, related))

    def meter(self, streams: Sequence[Stream], storage: Storage, order: Order = "checked") -> Meter:
        kind = Meter if len(streams) == 1 else SharedMeter
        return kind(streams, self.settings, self.user_features, storage, order, self.pipe)

    def label(self, measured: Measured) -> Labelled:
        return label_table(measured.table, self.pack, self.attempted, measured.addresses)

    @cached_property
    def digest(self) -> str:
        rules, code = self.pack and self.pack.digest, [each.fingerprint for each in self.user_features]
        return xxhash.xxh3_128_hexdigest(
            ascii((__version__, self.settings, self.attempted, rules, code)).encode()
        )

    def manifest_entries(self) -> dict[str, Any]:
        """The user's features are only described: nothing in a dataset can be run."""
        settings = {
            **asdict(self.settings),
            "features": [*self.settings.features],
            "attempted": self.attempted,
        }
        described = {each.name: each.meaning for each in self.user_features}
        return {"settings": settings, **({"user_features": described} if described else {})}

    def _tables(self, files: list[CaptureFile], storage: Storage) -> Iterator[Measured]:
        for streams in self.groups([*map(with_known_end, survey(files)[0])], storage.threads):
            with closing(
                self.meter(streams, storage).run(lambda measured: measured, storage.threads)
            ) as tables:
                yield from tables
