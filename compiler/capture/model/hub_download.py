"""Gets a Hub model's files through Hugging Face's client, or from a folder. It needs no PyTorch."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .hub_choice import default_files

COMMIT = re.compile(r"[0-9a-f]{40}")
# A folder has no commit, but the client's cache files everything under one.
_NO_COMMIT = "0" * 40
REPO_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# Bazel's labels cannot hold the others, and a BUILD file would start a package.
_FILE_NAME = re.compile(r"(?!(.*/)?BUILD(\.bazel)?$)(?!.*[:\\])[ -~]+")


class FetchError(Exception):
    """Its text is for the user, and holds no secret."""


@dataclass(frozen=True)
class Source:
    repo_id: str
    revision: str = "main"
    folder: str = ""  # In place of the Hub.

    def __post_init__(self) -> None:
        if not REPO_ID.fullmatch(self.repo_id) or "--" in self.repo_id or ".." in self.repo_id:
            shown = _without_addresses(self.repo_id)
            raise FetchError(f"{shown!r} is not a name on the Hub; write it as org/name")
        if not _is_usable(self.revision):
            raise FetchError(f"{self.revision!r} is not a commit, a tag or a branch")
        if self.folder and not os.path.isdir(self.folder):
            raise FetchError(f"there is no folder {self.folder}")


@dataclass(frozen=True)
class Snapshot:
    commit: str
    paths: dict[str, Path]  # Where each file is, by its name in the repository.


def model_folder(repo_id: str) -> str:
    """Its folder in the client's cache."""
    return "--".join(["models", *repo_id.split("/")])


def _is_usable(name: str) -> bool:
    return bool(_FILE_NAME.fullmatch(name)) and not {"", ".", ".."} & set(name.split("/"))


def fetch(source: Source, names: Iterable[str] = (), patterns: Sequence[str] = ()) -> Snapshot:
    """The named files and those that match the patterns, or with neither the default ones."""
    try:
        return _get(source, _choose(source, set(names), patterns))
    except FetchError:
        raise
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise FetchError(_explained(source, error)) from None


def _choose(source: Source, names: set[str], patterns: Sequence[str]) -> list[str]:
    # What is named already needs no listing, and so no network once it is in the cache.
    wanted = [pattern for pattern in patterns if not _matching(names, pattern)]
    listing = _listing(source) if wanted or not names else []
    for pattern in wanted:
        if not (found := _matching(listing, pattern)):
            raise FetchError(f"{source.folder or source.repo_id} has no file like {pattern!r}")
        names |= found
    names = names or set(filter(_is_usable, default_files(listing)))
    if not names:
        raise FetchError(f"{source.folder or source.repo_id} has no model's settings or weights")
    for name in names:
        if not _is_usable(name):
            raise FetchError(f"a build cannot use a file named {name!r}; leave it out")
    return sorted(names)


def _matching(names: Iterable[str], pattern: str) -> set[str]:
    return {name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)}


def _files_in(folder: str) -> list[str]:
    return [str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()]


def _listing(source: Source) -> list[str]:
    if source.folder:
        return _files_in(source.folder)
    from huggingface_hub import model_info, snapshot_download

    try:
        info = model_info(source.repo_id, revision=source.revision)
        return [file.rfilename for file in info.siblings or ()]
    except Exception as error:
        if _status(error):
            raise
        try:
            cached = snapshot_download(
                source.repo_id, revision=source.revision, local_files_only=True, allow_patterns=[]
            )
        except OSError:
            raise error from None
        return _files_in(cached)


def _get(source: Source, names: list[str]) -> Snapshot:
    revision, paths = source.revision, {}
    if source.folder:
        paths = {name: Path(source.folder, name).absolute() for name in names}
        if missing := [name for name, path in paths.items() if not path.is_file()]:
            raise FetchError(f"{source.folder} has no {', '.join(missing)}")
        return Snapshot(revision if COMMIT.fullmatch(revision) else _NO_COMMIT, paths)
    from huggingface_hub import errors, hf_hub_download

    for name in names:
        try:
            paths[name] = Path(hf_hub_download(source.repo_id, name, revision=revision))
        except errors.RemoteEntryNotFoundError:
            raise FetchError(f"{source.repo_id} has no {name} at {revision}") from None
        # The rest come from the same commit, even if the branch moves meanwhile.
        revision = paths[name].parents[name.count("/")].name
    return Snapshot(revision, paths)


def _status(error: Any) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _explained(source: Source, error: BaseException) -> str:
    from huggingface_hub import constants, errors, get_token

    name = source.repo_id
    while error.__cause__ and not _status(error):
        error = error.__cause__
    sign_in = "set HF_TOKEN or run `hf auth login`"
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated; accept its terms on its page, and {sign_in}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{name} has no revision {source.revision!r}"
    if _status(error) in (401, 403, 404):
        reason = f"the Hub does not give {name} (HTTP {_status(error)})"
        return f"{reason}; check its name, and if it is private, {sign_in}"
    if constants.HF_HUB_OFFLINE and not source.folder:
        return f"the cache {constants.HF_HUB_CACHE} lacks files of {name}; unset HF_HUB_OFFLINE"
    # An error about a header quotes it, and a server may repeat it.
    text = re.sub(r"\b(Basic|Bearer) \S+", r"\1 ***", str(error))
    for secret in re.findall(r"[\w.~+/=-]+", get_token() or "", re.ASCII):
        text = text.replace(secret, "***")
    text = " ".join(_without_addresses(text).split())
    reason = f"cannot get {name} ({type(error).__name__}: {text})"
    return (
        reason
        if source.folder
        else f"{reason}; check the network and HF_ENDPOINT, or name a folder"
    )


def _without_addresses(text: str) -> str:
    """Leaves out an address's password and its query, which may hold a signature."""
    return re.sub(r"(\w+://)(?:[^\s/]*@)?([^\s?'\"]*)(?:\?[^\s'\"]*)?", r"\1\2", text)
