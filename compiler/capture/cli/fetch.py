"""Lays out Hub models as the client's cache does, so that `from_pretrained` finds them offline."""

import argparse
import hashlib
import json
import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from ..model.hub_download import COMMIT, FetchError, Snapshot, Source, fetch, model_folder


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True)
    # For `ingot build`.
    parser.add_argument("--hub", action="append", default=[])
    # For the repository rule: its attributes, as JSON.
    parser.add_argument("--request", type=Path)
    options = parser.parse_args(arguments)
    # The client's warnings quote addresses and errors as they are.
    logging.disable()
    try:
        if options.request:
            print(json.dumps(_repository(options.out, **_attributes(options.request))))
        for text in dict.fromkeys(options.hub):
            _link(options.out, text)
    except (FetchError, OSError) as error:
        print(error if options.request else f"ingot: --hub: {error}", file=sys.stderr)
        return 1
    return 0


def _attributes(request: Path) -> Any:
    try:
        return json.loads(request.read_bytes())
    except UnicodeDecodeError:
        # Bazel 7 garbles such text of MODULE.bazel.
        raise FetchError("write its attributes in ASCII; a folder may be a link") from None


def _link(cache: Path, text: str) -> None:
    """`text` is NAME[@REVISION][=FOLDER]."""
    name, _, folder = text.partition("=")
    repo_id, _, revision = name.partition("@")
    source = Source(repo_id, revision or "main", folder)
    if (cache / model_folder(repo_id)).exists():
        raise FetchError(f"{repo_id} is named twice")
    snapshot = fetch(source)
    for file, path in snapshot.paths.items():
        _new_file(cache, _snapshot_folder(source, snapshot), file).symlink_to(path)
    for ref in {"main", source.revision}:
        _new_file(cache, model_folder(repo_id), "refs", ref).write_text(snapshot.commit)


def _repository(
    root: Path, repo_id: str, revision: str, folder: str, files: list[str], sha256: dict[str, str]
) -> dict[str, object]:
    """Its files must outlive the cache and the folder, so they are no symbolic links."""
    source = Source(repo_id, revision, folder)
    snapshot, digests = fetch(source, sha256, files), {}
    for name, path in snapshot.paths.items():
        copy = _new_file(root, _snapshot_folder(source, snapshot), name)
        # The client never writes a file of its cache again, but the user may one in their folder.
        if folder or not _hard_link(path, copy):
            shutil.copyfile(path, copy)
        with copy.open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256.get(name) and sha256[name].lower() != digests[name]:
            damaged = "" if folder else f", or else delete {path.resolve()}"
            raise FetchError(
                f"{name} of {folder or repo_id} has the SHA-256 {digests[name]}, but is pinned to "
                f"{sha256[name]}; correct `sha256` if you expect the change{damaged}"
            )
    refs = []
    # The rules write `main`, as only they know whether a model has two revisions.
    if revision != "main" and not COMMIT.fullmatch(revision):
        refs.append(f"{model_folder(repo_id)}/refs/{revision}")
        _new_file(root, refs[0]).write_text(snapshot.commit)
    return {
        "commit": snapshot.commit,
        "refs": refs,
        "sha256": digests,
        "snapshot": _snapshot_folder(source, snapshot),
    }


def _snapshot_folder(source: Source, snapshot: Snapshot) -> str:
    return f"{model_folder(source.repo_id)}/snapshots/{snapshot.commit}"


def _new_file(root: Path, *parts: str) -> Path:
    path = root.joinpath(*parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _hard_link(path: Path, link: Path) -> bool:
    try:
        os.link(path.resolve(), link)
    except OSError:
        return False
    return True
