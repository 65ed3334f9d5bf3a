"""Download one folder of one commit, and no other file of its repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from data_builder.chips import DataError


def fetch_folder(repository: str, commit: str, folder: Path, cache: Path) -> Path:
    """A local copy of `folder`, fetched once by a partial clone. Git checks it against the commit."""
    target = cache / commit / folder
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{commit}.lock"):
        if target.is_dir():
            return target
        print(f"Downloading {folder} from {repository}", file=sys.stderr)
        clone = cache / f"{commit}.partial"
        shutil.rmtree(clone, ignore_errors=True)
        clone.mkdir()
        try:
            _git(clone, "init")
            _git(clone, "remote", "add", "origin", repository)
            _git(clone, "sparse-checkout", "set", "--no-cone", f"/{folder.as_posix()}/")
            _git(clone, "fetch", "--depth=1", "--filter=blob:none", "origin", commit)
            _git(clone, "checkout", commit)
            (clone / folder).rename(target)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = " ".join(getattr(error, "stderr", str(error)).split())
            raise DataError(f"git could not download {repository} ({cause}); give a local copy") from error
        finally:
            shutil.rmtree(clone)
    return target


def _git(clone: Path, *arguments: str) -> None:
    # Under a git hook, these would point the commands at the user's own repository.
    hidden = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env["GIT_TERMINAL_PROMPT"] = "0"
    env["GIT_DEFAULT_HASH"] = "sha1"  # the repository's, whatever the user's own default
    subprocess.run(["git", *arguments], cwd=clone, env=env, check=True, capture_output=True, text=True)
