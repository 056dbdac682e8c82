"""The model file: a zip of JSON and .npy arrays, with a format version and checksums. Nothing in it is code."""

import dataclasses
import hashlib
import io
import json
import zipfile
import zlib
from typing import Any, TypeVar

import numpy as np

from uplift_core.campaign.coupons import Coupons
from uplift_core.data.features import Feature
from uplift_core.errors import ModelFileError
from uplift_core.evaluation import Fingerprint
from uplift_core.forest.binning import Binner
from uplift_core.forest.table_models import Amount, Chance
from uplift_core.forest.tables import Tables
from uplift_core.forest.trees import Trees

FORMAT = "uplift-model"
VERSION = 1
MAX_BYTES = 1 << 30  # unpacked

Stored = TypeVar("Stored", bound=type)
_CLASSES: dict[str, type] = {
    cls.__name__: cls for cls in (Amount, Binner, Chance, Coupons, Feature, Fingerprint, Tables, Trees)
}


def stored(cls: Stored) -> Stored:
    """Allow a dataclass in model files. Its name and its fields' names are then part of the format."""
    _CLASSES[cls.__name__] = cls
    return cls


def pack(content: Any) -> bytes:
    members: dict[str, bytes] = {}
    members["model.json"] = json.dumps(_encode(content, members), allow_nan=False).encode()
    if (size := sum(map(len, members.values()))) > MAX_BYTES:
        raise ModelFileError(
            f"The model takes {size >> 20:,} MiB, and a model file holds {MAX_BYTES >> 20:,}. "
            "Use fewer trees or larger leaves."
        )
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    manifest = json.dumps({"format": FORMAT, "version": VERSION, "sha256": checksums}).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in {"manifest.json": manifest, **members}.items():
            # A bare ZipInfo has a fixed date, so equal models give equal bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def unpack(data: bytes, origin: str) -> Any:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_size(sum(member.file_size for member in archive.infolist()), origin)
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT:
                raise ValueError("it has another format")
            if manifest["version"] > VERSION:
                raise ModelFileError(
                    f"{origin} is a model file of format {manifest['version']}, from a newer uplift-targeting; "
                    f"this one reads up to format {VERSION}. Upgrade to open it."
                )
            members = {name: archive.read(name) for name in manifest["sha256"]}
        for name, checksum in manifest["sha256"].items():
            if hashlib.sha256(members[name]).hexdigest() != checksum:
                raise ValueError(f"the checksum of {name} is wrong")
        return _decode(json.loads(members["model.json"]), members)
    except ModelFileError:
        raise
    except (zipfile.BadZipFile, zlib.error, *_MALFORMED) as error:
        raise ModelFileError(f"{origin} is damaged or not a model file ({error}). Restore it, or fit again.") from None


def require_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise ModelFileError(f"{origin} holds {size >> 20:,} MiB; a model file has at most {MAX_BYTES >> 20:,}.")


_MALFORMED = (AttributeError, EOFError, LookupError, MemoryError, OSError, RuntimeError, TypeError, ValueError)


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        members[name] = buffer.getvalue()
        return {"array": name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: _encode(getattr(value, field.name), members) for field in dataclasses.fields(value)}
        return {"class": _CLASSES[type(value).__name__].__name__, "fields": fields}
    if isinstance(value, tuple):
        return [_encode(item, members) for item in value]
    return {"json": value} if isinstance(value, dict) else value


def _decode(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, members) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.ascontiguousarray(np.load(io.BytesIO(members[value["array"]]), allow_pickle=False))
    if "class" in value:
        return _CLASSES[value["class"]](**{name: _decode(field, members) for name, field in value["fields"].items()})
    return value["json"]
