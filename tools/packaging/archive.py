"""Writes a relocatable .tar.gz.

Usage: archive.py OUTPUT TOOLCHAIN [PATH=SOURCE | PATH->TARGET]...
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from bundle import bundle


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def main(output: str, toolchain: str, *entries: str) -> None:
    with tempfile.TemporaryDirectory() as work:
        root = Path(work)
        files = [entry.split("=", 1) for entry in entries if "=" in entry]
        sources = {root / path: Path(source) for path, source in files}
        bundle(sources, root / "lib/ortolan", root / "licenses", Path(toolchain))
        for path, target in (entry.split("->") for entry in entries if "=" not in entry):
            (root / path).symlink_to(target)
        root.chmod(0o755)
        with tarfile.open(output, "w:gz", compresslevel=3) as archive:
            archive.add(root, Path(output).name.removesuffix(".tar.gz"), filter=_anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
