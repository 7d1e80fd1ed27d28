"""The PEP 517 backend behind `pip install .`: a wheel of the command and the Python package.

The wheel holds what `make install` installs, laid out so that it lands under the environment's
prefix. KERNDIFF_WHEEL_FROM names a finished build to pack; otherwise make runs in a new folder.
"""

import base64
import hashlib
import io
import os
import re
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path("python/kerndiff")
VERSION = re.findall(r'KD_VERSION "(.*)"', Path("base/base.h").read_text())[0]
NAME = f"kerndiff-{VERSION}"
TAG = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())
METADATA = f"""\
Metadata-Version: 2.1
Name: kerndiff
Version: {VERSION}
Summary: Finds the smallest input that breaks a neural-network kernel
Requires-Python: >=3.10
Requires-Dist: numpy>=1.23
""".encode()
WHEEL = f"Wheel-Version: 1.0\nGenerator: kerndiff\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode()


def _install(scratch: Path) -> Path:
    built = os.environ.get("KERNDIFF_WHEEL_FROM")
    goal = "install-built" if built else "install"
    settings = [f"BUILD={built or scratch / 'build'}", f"PREFIX={scratch / 'prefix'}", "DESTDIR="]
    environment = {"CFLAGS": "-O2", **os.environ}
    command = ["make", "-s", f"-j{os.cpu_count() or 1}", goal, *settings]
    subprocess.run(command, env=environment, check=True)
    return scratch / "prefix"


def _files(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield path.relative_to(folder).as_posix(), path.read_bytes()


def _contents(prefix: Path) -> Iterator[tuple[str, bytes]]:
    for name, data in _files(PACKAGE):
        yield f"kerndiff/{name}", data
    for name, data in _files(prefix):
        place = "scripts/kerndiff" if name == "bin/kerndiff" else f"data/{name}"
        yield f"{NAME}.data/{place}", data
    yield f"{NAME}.dist-info/LICENSE", Path("LICENSE").read_bytes()
    yield f"{NAME}.dist-info/METADATA", METADATA
    yield f"{NAME}.dist-info/WHEEL", WHEEL


def _add(wheel: zipfile.ZipFile, name: str, data: bytes) -> str:
    """Returns the file's line of the RECORD."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (0o100755 if ".data/scripts/" in name else 0o100644) << 16
    wheel.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=3)
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    path = Path(wheel_directory, f"{NAME}-{TAG}.whl")
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(path, "w") as wheel:
        lines = [_add(wheel, *file) for file in _contents(_install(Path(scratch)))]
        record = f"{NAME}.dist-info/RECORD"
        _add(wheel, record, "".join([*lines, f"{record},,\n"]).encode())
    return path.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory, f"{NAME}.tar.gz")
    tracked = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")[:-1]
    with tarfile.open(path, "w:gz") as archive:
        for name in tracked:
            archive.add(name, f"{NAME}/{name}")
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA))
    return path.name
