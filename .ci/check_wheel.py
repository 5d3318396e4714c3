"""Check that a wheel holds the package's committed files, all of them and nothing else."""

import subprocess
import sys
from pathlib import PurePosixPath
from zipfile import ZipFile

FOLDERS = ("plumbfit", "analytic", "models", "reports")


def is_shipped(path: PurePosixPath) -> bool:
    """The sample report and its figure are for readers of the repository."""
    return path.suffix in (".py", ".pyi", ".csv", ".typed") or "templates" in path.parts


def main(wheel: str) -> None:
    tracked = subprocess.check_output(["git", "ls-files", *FOLDERS], text=True).splitlines()
    expected = {
        "plumbfit/" + name.removeprefix("plumbfit/")
        for name in tracked
        if is_shipped(PurePosixPath(name))
    }
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    found = {name for name in names if ".dist-info/" not in name}
    if found != expected:
        sys.exit(f"The wheel lacks {sorted(expected - found)} and adds {sorted(found - expected)}.")
    if not any(name.endswith("/LICENSE") for name in names):
        sys.exit("The wheel lacks the licence.")
    print(f"The wheel holds the package's {len(found)} files.")


if __name__ == "__main__":
    main(sys.argv[1])
