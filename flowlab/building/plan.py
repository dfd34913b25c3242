"""Everything, beside the captures, that decides a build's rows."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Unpack

import xxhash

from flowlab.base.paths import StrPath
from flowlab.base.version import __version__
from flowlab.dataset.manifest import Manifest
from flowlab.labels.engine.apply import Labelled, check_attempted_mode, label_table
from flowlab.labels.language.load import load_pack
from flowlab.labels.language.pack import Pack
from flowlab.meter.capture.streams import Stream
from flowlab.meter.features.choice import FeatureChoice, UserFeatures, choose
from flowlab.meter.meter import Measured, Meter
from flowlab.schema.settings import FlowOptions as FlowOptions
from flowlab.schema.settings import FlowSettings


@dataclass(frozen=True)
class BuildPlan:
    settings: FlowSettings
    pack: Pack | None
    attempted: str
    user_features: UserFeatures

    @classmethod
    def of(
        cls, rules: StrPath | None, features: FeatureChoice, attempted: str, **options: Unpack[FlowOptions]
    ) -> "BuildPlan":
        check_attempted_mode(attempted)
        pack = load_pack(rules or "none")
        sets, user_features = choose(features, pack.columns if pack else ())
        return cls(FlowSettings.of(sets, **options), pack, attempted, user_features)

    def meter(self, stream: Stream) -> Meter:
        return Meter(stream, self.settings, self.user_features)

    def label(self, measured: Measured) -> Labelled:
        return label_table(measured.table, self.pack, self.attempted, measured.addresses)

    @cached_property
    def digest(self) -> str:
        files = self.pack.files if self.pack else {}
        rules = {name: xxhash.xxh3_128_hexdigest(contents) for name, contents in files.items()}
        code = [each.fingerprint for each in self.user_features]
        return xxhash.xxh3_128_hexdigest(
            ascii((__version__, self.settings, self.attempted, rules, code)).encode()
        )

    def manifest_entries(self) -> Manifest:
        """The user's features are only described: nothing in a dataset can be run."""
        settings = {
            **asdict(self.settings),
            "features": [*self.settings.features],
            "attempted": self.attempted,
        }
        described = {each.name: each.meaning for each in self.user_features}
        return {"settings": settings, **({"user_features": described} if described else {})}
