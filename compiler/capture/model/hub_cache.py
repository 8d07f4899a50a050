"""The cache in which a model's `from_pretrained` finds the Hub models that its build declares."""

import glob
import json
import os
import re
import sys
import tempfile
import traceback
from pathlib import Path

from ..base.errors import Kind, Refusal, describe
from ..base.source_lines import raised_at
from .hub_download import REPO_ID, model_folder

_KIND = Kind.DECLARATION


def use_cache(folder: str) -> None:
    os.environ["HF_HUB_CACHE"] = folder = os.path.abspath(folder)
    # transformers copies a model's own code before it imports it, and a build has no home folder.
    if not os.path.isdir(os.path.expanduser("~")) and any(Path(folder).rglob("*.py")):
        os.environ["HF_MODULES_CACHE"] = tempfile.mkdtemp(prefix="ingot-modules-")
    # The client reads the variable only as it is imported.
    if constants := sys.modules.get("huggingface_hub.constants"):
        vars(constants)["HF_HUB_CACHE"] = folder


def missing_from_hub(error: BaseException, is_rule: bool) -> Refusal | None:
    """Says what to declare, if the error comes of a model or a file that the cache lacks."""
    asked = _asked_for(error)
    if asked is None:
        return None
    repo_id, revision, file = asked
    cache = Path(vars(sys.modules["huggingface_hub.constants"])["HF_HUB_CACHE"])
    folder = cache / model_folder(repo_id)
    name = re.sub(r"\W", "_", repo_id.rpartition("/")[2].lower())
    has_revision = any((folder / kind / revision).exists() for kind in ("refs", "snapshots"))
    if has_revision:
        reason = f"the declared files of {repo_id} are not enough ({describe(error)})"
        if file and not any(folder.glob(f"snapshots/*/{glob.escape(file)}")):
            reason = f"{file} of {repo_id} is not declared"
        elif file:
            reason = f"this line looks for {repo_id} outside the build's cache"
            return Refusal(reason, "leave out cache_dir and local_dir", raised_at(error), _KIND)
        remedy = (
            "put its whole repository in {data}, and any file that this lacks in its `files`"
            if is_rule
            else f"give all of its files, with --hub {repo_id} or --hub {repo_id}=FOLDER"
        )
        return Refusal(reason, remedy, raised_at(error), _KIND)
    is_main = revision == "main"
    reason = f"the Hub's {repo_id}{'' if is_main else f' at {revision}'} is not declared"
    if not is_rule:
        remedy = f"add --hub {repo_id}{'' if is_main else f'@{revision}'}"
        return Refusal(reason, remedy, raised_at(error), _KIND)
    if is_main and folder.exists():
        reason = f"{{data}} has several revisions of {repo_id}"
        return Refusal(reason, "choose one on this line with revision=", raised_at(error), _KIND)
    remedy = f'add "@{name}" to {{data}}, and this to MODULE.bazel'
    refusal = Refusal(reason, remedy, raised_at(error), _KIND)
    at = "" if is_main else f", revision = {json.dumps(revision)}"
    refusal.details += [
        'hub = use_extension("@rules_ingot//rules:extensions.bzl", "hub")',
        f'hub.model(name = "{name}", repo_id = "{repo_id}"{at})',
        f'use_repo(hub, "{name}")',
    ]
    return refusal


def _asked_for(error: BaseException) -> tuple[str, str, str] | None:
    """The model, the revision and, if it is known, the file.

    The client's errors do not carry them, so they come from the arguments of its public functions.
    """
    if not (errors := sys.modules.get("huggingface_hub.errors")):
        return None
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    missed = [each for each in chain if isinstance(each, errors.LocalEntryNotFoundError)]
    # transformers tries several files, and raises an OSError of its own if it finds none.
    if not missed and type(error) is not OSError:
        return None
    parameter = "repo_id" if missed else "pretrained_model_name_or_path"
    for frame, _ in reversed([*traceback.walk_tb((missed or chain)[0].__traceback__)]):
        values = frame.f_locals
        repo_id = values.get(parameter)
        if isinstance(repo_id, str) and REPO_ID.fullmatch(repo_id) and not os.path.isdir(repo_id):
            given = {**(values.get("download_kwargs") or {}), **values.get("kwargs", {}), **values}
            file = given.get("filename") if missed else None
            return repo_id, str(given.get("revision") or "main"), file or ""
    return None
