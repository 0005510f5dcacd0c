"""Where a model's files are, and which files they are exactly."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from perbite_core.errors import PerBiteError

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Weights:
    source: str
    """A Hugging Face id such as `facebook/sam3`, or a local folder laid out in the same way."""
    revision: str = "main"
    """A branch, tag or commit on the hub. A local folder has none."""
    files: tuple[str, ...] = ("config.json", "model.safetensors")
    """Names or glob patterns, each of which must match. Plain names are quicker to check."""

    @property
    def is_local(self) -> bool:
        return not HUB_ID.fullmatch(self.source) or Path(self.source).is_dir()

    def on_disk(self) -> Path | None:
        """The folder, if it holds every file in full. Never uses the network."""
        folder = Path(self.source).expanduser().absolute() if self.is_local else self._snapshot()
        if folder is None or self._absent_from(folder):
            return None
        return folder if self.is_local or self._download_finished() else None

    def fetch(self) -> Path:
        """The folder, after downloading whatever is missing from it."""
        if folder := self.on_disk():
            return folder
        folder = Path(self.source).expanduser() if self.is_local else self._download()
        if absent := self._absent_from(folder):
            raise PerBiteError(
                f"The weights at {self.source} lack {', '.join(absent)}. "
                "Set `weights` to the model's hub id, or to a folder with a full copy of it."
            )
        return folder

    def resolved_revision(self) -> str:
        """The hub commit, or a fingerprint of a local folder. Fetches the weights if need be."""
        folder = self.fetch()
        if not self.is_local:
            return folder.name
        paths = sorted({path for pattern in self.files for path in _matches(folder, pattern)})
        stamps = [
            (path.relative_to(folder).as_posix(), path.stat().st_size, path.stat().st_mtime_ns)
            for path in paths
        ]
        return "local-" + hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]

    def _absent_from(self, folder: Path) -> list[str]:
        return [pattern for pattern in self.files if not _matches(folder, pattern)]

    def _snapshot(self) -> Path | None:
        # The hub's own look-up brings in its HTTP client, which is slow to import.
        from huggingface_hub import constants

        repository = Path(constants.HF_HUB_CACHE, "models--" + self.source.replace("/", "--"))
        reference = repository / "refs" / self.revision
        commit = reference.read_text().strip() if reference.is_file() else self.revision
        snapshot = repository / "snapshots" / commit
        return snapshot if snapshot.is_dir() else None

    def _download_finished(self) -> bool:
        """A file enters the cache whole, but a pattern may match only the first of several."""
        if not any(WILDCARD.search(pattern) for pattern in self.files):
            return True
        from huggingface_hub import errors

        try:
            self._snapshot_download(local_files_only=True)
        except errors.LocalEntryNotFoundError:
            return False
        return True

    def _download(self) -> Path:
        from huggingface_hub import errors

        try:
            return self._snapshot_download(local_files_only=False)
        except (OSError, errors.HTTPError) as error:  # type: ignore[attr-defined]
            raise PerBiteError(self.explain(error)) from error

    def _snapshot_download(self, local_files_only: bool) -> Path:
        from huggingface_hub import constants, snapshot_download

        # The environment variable is read only once, when the hub is first imported.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        # A wait of over 24 days, which is how "for ever" is set, overflows in the hub's client.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
        return Path(
            snapshot_download(
                self.source,
                revision=self.revision,
                allow_patterns=list(self.files),
                local_files_only=local_files_only,
            )
        )

    def explain(self, error: Exception) -> str:
        from huggingface_hub import errors

        # The hub reports some refusals as a cache miss, with the real answer as its cause.
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
        if isinstance(cause, errors.GatedRepoError) or status == 403:
            return (
                f"Access to {self.source} was refused. Request it at "
                f"https://huggingface.co/{self.source}, then run `hf auth login` or set HF_TOKEN."
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return f"{self.source} has no revision {self.revision!r}. Correct `revision`."
        if status in (401, 404):
            return (
                f"{self.source} is neither a folder here nor a model on the Hugging Face hub. "
                "Check the spelling; for a private model, run `hf auth login` or set HF_TOKEN."
            )
        return (
            f"{self.source} is not on disk and could not be downloaded ({cause or error}). "
            "Run `perbite fetch` where the hub can be reached and copy the Hugging Face cache "
            "here, or set `weights` to a local folder."
        )


def _matches(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob(pattern) if path.is_file()]
