"""A run's state in one file: a zip of arrays and of JSON that refers to them. Loading one runs no code."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, atomic_write

VERSION = 1


def save_checkpoint(path: PathLike, state: Any) -> None:
    """`state` is made of dataclasses, dicts with text keys, lists, arrays and scalars."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if is_dataclass(value):
            return {type(value).__name__: {part.name: encode(getattr(value, part.name)) for part in fields(value)}}
        if isinstance(value, dict):
            return {"dict": {key: encode(item) for key, item in value.items()}}
        return list(map(encode, value)) if isinstance(value, list | tuple) else value

    text = json.dumps({"version": VERSION, "state": encode(state)})
    with atomic_write(path, binary=True) as file:
        np.savez(file, pymln_checkpoint=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_checkpoint(path: PathLike, dataclasses: Iterable[type]) -> Any:
    makers = {kind.__name__: kind for kind in (dict, *dataclasses)}
    place = Place(str(path))

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return list(map(decode, value)) if isinstance(value, list) else value
        ((kind, content),) = value.items()
        return arrays[content] if kind == "array" else makers[kind](**{k: decode(v) for k, v in content.items()})

    with open(path, "rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            content = json.loads(arrays["pymln_checkpoint"].tobytes())
            if content["version"] != VERSION:
                raise MLNError(f"this checkpoint has version {content['version']}; only {VERSION} can be read", place)
            return decode(content["state"])
        except (zipfile.BadZipFile, zlib.error, OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError):
            raise MLNError("this is not a pymln checkpoint, or it is damaged; choose another name", place) from None
