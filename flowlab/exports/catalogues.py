"""What catalogues read of a published dataset: Croissant metadata, and Hugging Face's README."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml

from flowlab.dataset.card import data_card
from flowlab.dataset.entries import Manifest
from flowlab.dataset.manifest import MANIFEST
from flowlab.dataset.parts import FLOWS
from flowlab.schema.columns import FEATURE_SETS, FEATURES

CROISSANT, README = "croissant.json", "README.md"

_PARTS = f"{FLOWS}/*.parquet"
_MEANINGS = {
    feature.name: feature.meaning + (f" ({feature.unit})" if feature.unit else "")
    for features in (FEATURES, *FEATURE_SETS.values())
    for feature in features
}
# After https://docs.mlcommons.org/croissant/docs/croissant-spec-1.1.html
_TERMS = """arrayShape citeAs column containedIn equivalentProperty extract field fileObject fileProperty
    fileSet format includes isArray isLiveDataset jsonPath key md5 parentField path recordSet references regex
    repeated replace samplingRate separator source subField transform"""
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}


def write_hugging_face_card(folder: Path, manifest: Manifest) -> None:
    """Its header tells `datasets.load_dataset` which files hold the rows."""
    credit = manifest.get("publication", {})
    header = {
        "pretty_name": credit.get("title"),
        "license": credit.get("license", "").lower(),
        "configs": [{"config_name": "default", "data_files": [{"split": "train", "path": _PARTS}]}],
    }
    text = yaml.safe_dump({name: value for name, value in header.items() if value}, sort_keys=False)
    (folder / README).write_bytes(f"---\n{text}---\n\n{data_card(manifest)}".encode())


def write_croissant(folder: Path, manifest: Manifest, schema: pa.Schema) -> None:
    credit = manifest.get("publication", {})
    is_ours = "source" not in manifest or manifest["source"]["meter"] == "flowlab"
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": credit.get("title", "Network flows"),
        "description": f"{manifest['flows']:,} network flows, written by flowlab.",
        "creator": [{"@type": "sc:Person", "name": name} for name in credit.get("authors", [])],
        "license": credit.get("license"),
        "citeAs": credit.get("citation"),
        "url": credit.get("url"),
        "datePublished": credit.get("date"),
        "distribution": [
            {
                **_node("cr:FileObject", MANIFEST),
                "description": "How the dataset was made, with the size and hash of each part.",
                "contentUrl": MANIFEST,
                "encodingFormat": "application/json",
                "sha256": hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest(),
            },
            {**_node("cr:FileSet", "parts"), "encodingFormat": "application/x-parquet", "includes": _PARTS},
        ],
        "recordSet": [
            {
                **_node("cr:RecordSet", FLOWS),
                "field": [_field(each, _MEANINGS if is_ours else {}) for each in schema],
            }
        ],
    }
    given = {name: value for name, value in metadata.items() if value}
    (folder / CROISSANT).write_bytes(json.dumps(given, indent=2).encode() + b"\n")


def _node(kind: str, name: str) -> dict[str, Any]:
    return {"@type": kind, "@id": name, "name": name}


def _field(column: pa.Field, meanings: dict[str, str]) -> dict[str, Any]:
    kind, depth = column.type, 0
    while pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        kind, depth = kind.value_type, depth + 1
    return {
        **_node("cr:Field", f"{FLOWS}/{column.name}"),
        "name": column.name,
        **({"description": meanings[column.name]} if column.name in meanings else {}),
        "dataType": _data_type(kind),
        **({"isArray": True, "arrayShape": ",".join(["-1"] * depth)} if depth else {}),
        "source": {"fileSet": {"@id": "parts"}, "extract": {"column": column.name}},
    }


def _data_type(kind: pa.DataType) -> str:
    tests = {
        "sc:Boolean": pa.types.is_boolean,
        "sc:Integer": pa.types.is_integer,
        "sc:Float": pa.types.is_floating,
        "sc:DateTime": pa.types.is_timestamp,
    }
    return next((name for name, test in tests.items() if test(kind)), "sc:Text")
