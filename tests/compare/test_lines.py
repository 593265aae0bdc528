"""Runs every launch line that the project shows: in the docs, in comments and in pipelines/."""

import os
import re
import shlex
import shutil
import socket
import subprocess

import numpy as np
import pytest
from PIL import Image

from support.launching import BUILD, ROOT, SAMPLE_DATA, attempt

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("gst/**/*.c"))]
SCRIPTS = sorted(
    path for path in (ROOT / "pipelines").iterdir() if path.is_file() and os.access(path, os.X_OK)
)
WINDOW = re.compile(r"\b(autovideosink|ximagesink)\b[^!&]*")
GENERATOR = "ismrmrd_generate_cartesian_shepp_logan"
RECORDER = "identity eos-after=3 ! filesink location=shown.raw "


# A line in the background, and the program of ours that feeds it.
SERVED = re.compile(r"(.*port=)(\d+)(.*) &\nbuild/(.*)")


def lines_of(page):
    text = page.read_text()
    if page.suffix == ".c":
        text = re.sub(r"(?m)^ \*", "", text)
    return re.findall(r"(?m)^\s*gst-launch-1\.0 (.+(?:(?<=&)\n.+)?)$", re.sub(r"\\\n", " ", text))


def run_line(line, folder):
    line = WINDOW.sub(RECORDER, line)
    served = SERVED.fullmatch(line)
    if not served:
        return attempt(line, folder, quiet=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    program, *arguments = served[4].replace(served[2], port).split()
    with subprocess.Popen([BUILD / program, *arguments], cwd=folder):
        return attempt(served[1] + port + served[3], folder, quiet=False)


@pytest.fixture
def folder(tmp_path):
    """Holds every sample file under its base name. They are copies, so a line may overwrite one.
    scan.h5 is an accelerated MRD scan."""
    for path in SAMPLE_DATA.rglob("*.*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    if shutil.which(GENERATOR):
        command = [GENERATOR, *shlex.split("-m 64 -c 8 -a 2 -w 16 -C -o scan.h5")]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if lines_of(page)], ids=lambda p: p.name)
def test_page(page, folder):
    for name, text in re.findall(r"(?s)`([\w-]+\.json)`:\s+```json(.*?)```", page.read_text()):
        (folder / name).write_text(text)
    lacking = 0
    for line in lines_of(page):
        (folder / "shown.raw").unlink(missing_ok=True)
        result = run_line(line, folder)
        has_files = SAMPLE_DATA.exists() and (folder / "scan.h5").exists()
        if not has_files and "No such file" in result.stderr:
            lacking += 1
            continue
        assert result.returncode == 0 and "WARNING" not in result.stdout + result.stderr, (
            f"{line}\n{result.stdout}{result.stderr}"
        )
        if WINDOW.search(line):
            assert np.ptp(np.fromfile(folder / "shown.raw", np.uint8)) > 0, line
    if lacking:
        pytest.skip(f"{lacking} lines need files from SAMPLE_DATA, or ismrmrd-tools")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    pictures = tmp_path_factory.mktemp("demo pictures")
    command = [ROOT / "pipelines" / "demo", "--no-build", pictures]
    return pictures, subprocess.check_output(command, text=True)


@pytest.mark.parametrize("script", [s for s in SCRIPTS if s.name != "demo"], ids=lambda s: s.name)
def test_demo_makes_a_well_exposed_picture_with(script, demo):
    folder, printed = demo
    path = folder / f"{script.name}.png"
    assert str(path) in printed
    picture = np.asarray(Image.open(path).convert("RGB"))
    # The hot colour map fills its channels one after another.
    brightness = picture.mean(axis=2) if script.name == "functional" else picture.max(axis=2)
    assert min(brightness.shape) >= 200
    assert brightness.max() > 160 and brightness.min() < 64
    assert (brightness > 32).mean() > 0.01 and (brightness == 255).mean() < 0.1
