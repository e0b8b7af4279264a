"""Finding a checkpoint's folder: as given, in the mirror, in the hub's cache, or by download."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from course_lib.datasets.catalogue import pinned_revision
from course_lib.datasets.download import mirror
from course_lib.errors import CourseError, Unavailable
from course_lib.pretrained.reading import read_json, weight_files
from course_lib.progress import UNATTENDED

FILES = [
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "vocab.*",
    "merges.txt",
    "added_tokens.json",
    "tokenizer.model",
    "s*piece*.model",
    "adapter_config.json",
]
# One of these is a tokenizer. The last does that job for images.
TOKENIZERS = ("tokenizer.*", "vocab.*", "s*piece*.model", "preprocessor_config.json")
CONNECT_SECONDS = 4
REMEDIES = {  # by the HTTP status of the hub's answer
    401: "check its name. For a private or gated model, set HF_TOKEN.",
    403: "the hub refuses it. Accept its terms there and set HF_TOKEN, or give a folder.",
    404: "the hub does not have it. Check its name, update the course, or give a folder.",
    429: "too many requests came from this network. Wait five minutes, or set HF_TOKEN.",
} | dict.fromkeys((500, 502, 503, 504), "the hub is down. Try again later, or give a folder.")


def mirror_path(folder: Path, name: str) -> Path:
    return folder / "checkpoints" / name.replace("/", "--")


def has_model(folder: Path) -> bool:
    """False after an interrupted download, which is then taken up again."""
    return (folder / "config.json").is_file() and all(f.is_file() for f in weight_files(folder))


def has_tokenizer(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in TOKENIZERS)


def find_local(name: str) -> Path | None:
    """Find a checkpoint in the mirror or the hub's cache. Only its pinned revision is taken."""
    from huggingface_hub import try_to_load_from_cache

    if (folder := mirror()) and has_model(mirror_path(folder, name)):
        return mirror_path(folder, name)
    config = try_to_load_from_cache(name, "config.json", revision=pinned_revision(name))
    if isinstance(config, str) and has_model(Path(config).parent):
        return Path(config).parent
    return None


def locate(
    name_or_folder: str | os.PathLike[str],
    *,
    tokenizer: bool = False,
    check_config: Callable[[Path], object] | None = None,
) -> Path:
    """Return a checkpoint's folder, and download it if it is not on this machine.

    With `tokenizer`, a cached copy counts only if the tokenizer's files came with it.
    `check_config` gets a folder with config.json, and may raise before the weights are downloaded.
    """
    name = os.fspath(name_or_folder)
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    if not isinstance(name_or_folder, str) or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
        raise CourseError(f"'{name}' is neither a folder nor a hub name such as owner/model.")
    folder = find_local(name)
    if folder and (not tokenizer or has_tokenizer(folder)):
        return folder
    if check_config is not None:
        folder = download(name, ["config.json"])
        has_config = (folder / "config.json").exists()
        check_config(folder if has_config else download(name, ["adapter_config.json"]))
    return download(name)


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_tokenizer(name_or_folder: str | os.PathLike[str]) -> Any:
    folder = locate(name_or_folder, tokenizer=True)
    if not has_tokenizer(folder):
        raise CourseError(f"{name_or_folder} has no tokenizer: save one beside the model.")
    transformers, options = quiet_transformers(), {}
    settings = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
    if family := settings.get("origin", {}).get("model_type"):  # in a folder of the course's own
        options["config"] = transformers.AutoConfig.for_model(family)
    try:
        return transformers.AutoTokenizer.from_pretrained(folder, **options)
    except Exception as error:  # from transformers, tokenizers or a package that they lack
        reason = str(error).strip().partition("\n")[0]
        raise CourseError(
            f"The tokenizer of {name_or_folder} cannot be read ({reason}): save it again with"
            " transformers, which writes a tokenizer.json."
        ) from error


def download(name: str, files: Sequence[str] = FILES) -> Path:
    """Download files of a checkpoint, at its pinned revision, into the hub's cache."""
    from huggingface_hub import constants, model_info, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    revision = pinned_revision(name)
    wanted = f"{name} at revision {revision}" if revision else name
    if constants.HF_HUB_OFFLINE:
        raise Unavailable(f"{wanted} is not on this machine and HF_HUB_OFFLINE is set: unset it.")
    if os.environ.get(UNATTENDED):
        disable_progress_bars()
    timeout: Any = (CONNECT_SECONDS, constants.HF_HUB_ETAG_TIMEOUT)  # to connect, and to answer
    try:
        # snapshot_download has no timeout and retries, but a lecture must know within seconds.
        model_info(name, revision=revision, timeout=timeout)
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(files)))
    except Exception as error:  # the client's errors come from several libraries
        status = getattr(getattr(error, "response", None), "status_code", 0)
        cause = f"HTTP status {status}" if status else type(error).__name__
        remedy = REMEDIES.get(status, "check the name and the network, or give a folder.")
        raise Unavailable(
            f"{wanted} is not on this machine, and could not be downloaded ({cause}): {remedy}"
        ) from error
