"""Installs the project outside the checkout in each way that the manual has, and uses it there.

Meson's copy comes from the existing build. The Debian package, the wheel and the installation from
a git URL are built from the working tree, unoptimised and without CUDA. With INSTALL_FROM_CLONE=1,
all are built as a user would build them, from a clone of HEAD. INSTALL_WITH_CONDA=1 adds the conda
recipe, and pip in a conda environment; it needs micromamba. INSTALL_QUICKLY=1 leaves out the Debian
package and the git URL.

Everything is installed in temporary folders, so the machine stays as it was.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.launching import BUILD, ROOT, relative_error

FROM_CLONE = os.environ.get("INSTALL_FROM_CLONE") == "1"
WITH_CONDA = os.environ.get("INSTALL_WITH_CONDA") == "1"
QUICKLY = os.environ.get("INSTALL_QUICKLY") == "1"
MANUAL = (ROOT / "docs/installing.md").read_text()
FORMAT_PLUGINS = [path.name for path in ROOT.glob("gst/arrayio/plugins/*") if path.is_dir()]
FFT_PROGRAM = (
    "import gstcudaimaging, numpy;"
    "ones = numpy.ones((4, 4), numpy.complex64);"
    "print(abs(numpy.from_dlpack(gstcudaimaging.run('cudafft', ones, axes='y:x'))).argmax())"
)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=3600, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@dataclass
class Installation:
    root: Path
    home: Path
    variables: dict
    runner: str = ""  # what goes before a program that uses the elements

    def find(self, pattern):
        (path,) = self.root.rglob(pattern)
        return path

    def shell(self, script, **variables):
        return run("bash", "-ec", script, cwd=self.home, env=self.variables | variables)


def adopt(root, home):
    """Makes an environment with nothing in it but what stands in for `root` being /."""
    installed = Installation(root, home, {})
    description = installed.find("gstcudaimaging-1.0.pc")
    moved = re.sub(r"(?m)^(\w+)=/", rf"\1={root}/", description.read_text())
    description.write_text(moved)
    scanned = run("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").strip()
    installed.variables = {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "GST_PLUGIN_SYSTEM_PATH": f"{root}{scanned}:{scanned}",
        "PKG_CONFIG_PATH": str(description.parent),
    }
    if not (root / "usr/local").exists():
        installed.variables["LD_LIBRARY_PATH"] = str(description.parents[1])
    return installed


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    if not FROM_CLONE:
        return ROOT
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT.as_uri(), clone)
    return clone


@pytest.fixture(scope="module")
def package(source, tmp_path_factory):
    if not shutil.which("dpkg"):
        pytest.skip("this is no Debian system")
    if QUICKLY:
        pytest.skip("INSTALL_QUICKLY is set")
    variables = os.environ | {"BUILD": str(tmp_path_factory.mktemp("package"))}
    if not FROM_CLONE:
        variables["DEB_BUILD_OPTIONS"] = "noopt"
    before = run("git", "status", "--porcelain", cwd=source)
    path = run(source / "scripts/build-deb", *["-Dcuda=disabled"] * (not FROM_CLONE), env=variables)
    assert run("git", "status", "--porcelain", cwd=source) == before
    return path.strip()


@pytest.fixture(scope="module")
def from_meson(source, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    build = source / "build" if FROM_CLONE else BUILD
    if FROM_CLONE:
        run(source / "scripts/build", "-Dtests=disabled", env=os.environ | {"BUILD": "build"})
    run("meson", "install", "-C", build, "--no-rebuild", "--destdir", root)
    if FROM_CLONE:
        shutil.rmtree(build)
    return adopt(root, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def from_deb(package, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    run("dpkg", "-x", package, root)
    return adopt(root, tmp_path_factory.mktemp("home"))


def copy_repository(source, folder):
    """Commits the files of a working tree, edited or not, to a new repository."""
    for name in run("git", "ls-files", "-coz", "--exclude-standard", cwd=source).split("\0"):
        if (source / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, folder / name)
    author = "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    run("sh", "-ec", f"git init; git add --all; git {author} commit -m Copy", cwd=folder)


@pytest.fixture(scope="module")
def with_pip(source, tmp_path_factory):
    """Runs a command that gives pip the sources at {source}, and then deletes them."""
    base = tmp_path_factory.getbasetemp()
    # The releases that the other tests use.
    (base / "constraints").write_text(run(sys.executable, "-m", "pip", "list", "--format=freeze"))
    # Meson uses ccache where there is one, so each build but the first costs little.
    variables = {"CCACHE_DIR": str(base / "ccache")} | os.environ | {"CCACHE_BASEDIR": str(base)}
    variables |= {"TMPDIR": str(base), "PIP_CONSTRAINT": str(base / "constraints")}
    if not FROM_CLONE:
        variables |= {"CFLAGS": "-O0", "CXXFLAGS": "-O0"}
    options = ["--config-settings=setup-args=-Dcuda=disabled"] * (not FROM_CLONE)

    def build(*command):
        folder = tmp_path_factory.mktemp("source")
        copy_repository(source, folder)
        words = [str(word).replace("{source}", str(folder)) for word in command]
        run(*words, *options, env=variables | {"PATH": "/usr/bin:/bin", "PYTHONPATH": ""})
        assert run("git", "status", "--porcelain", cwd=folder) == ""
        shutil.rmtree(folder)

    return build


def environment_at(root, tmp_path_factory, runner="gst-cuda-imaging"):
    home = tmp_path_factory.mktemp("home")
    variables = {"HOME": str(home), "PATH": f"{root}/bin:/usr/bin:/bin"}
    return Installation(root, home, variables, runner)


def new_virtual_environment(tmp_path_factory):
    root = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", root)
    return environment_at(root, tmp_path_factory)


@pytest.fixture(scope="module")
def from_wheel(with_pip, tmp_path_factory):
    installed = new_virtual_environment(tmp_path_factory)
    pip, folder = installed.root / "bin/pip", tmp_path_factory.mktemp("wheel")
    with_pip(pip, "wheel", "--no-deps", "--wheel-dir", folder, "{source}")
    (wheel,) = folder.glob("*-linux_*.whl")
    constraints = tmp_path_factory.getbasetemp() / "constraints"
    run(pip, "install", "--no-compile", "--constraint", constraints, wheel)
    return installed


@pytest.fixture(scope="module")
def from_git(with_pip, tmp_path_factory):
    if QUICKLY:
        pytest.skip("INSTALL_QUICKLY is set")
    installed = new_virtual_environment(tmp_path_factory)
    with_pip(installed.root / "bin/pip", "install", "--no-compile", "git+file://{source}")
    return installed


def new_conda_environment(tmp_path_factory, *arguments):
    if not WITH_CONDA:
        pytest.skip("set INSTALL_WITH_CONDA=1")
    root = tmp_path_factory.mktemp("conda") / "environment"
    run("micromamba", "create", "-y", "-p", root, *arguments, "-c", "conda-forge")
    return root


@pytest.fixture(scope="module")
def from_pip_in_conda(with_pip, tmp_path_factory):
    packages = re.search(r"(?s)conda create -n imaging -c conda-forge (.*?)\nconda", MANUAL)[1]
    root = new_conda_environment(tmp_path_factory, *packages.replace("\\", "").split())
    with_pip(shutil.which("micromamba"), "run", "-p", root, "pip", "install", "{source}")
    return environment_at(root, tmp_path_factory)


@pytest.fixture(scope="module")
def from_recipe(source, tmp_path_factory):
    builder = new_conda_environment(tmp_path_factory, "rattler-build") / "bin/rattler-build"
    folder = tmp_path_factory.mktemp("channel")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GST_")}
    options = ["-r", "packaging/conda", "-c", "conda-forge", "--output-dir", folder]
    run(builder, "build", *options, cwd=source, env=variables)
    root = new_conda_environment(tmp_path_factory, "gst-cuda-imaging", "-c", folder)
    return environment_at(root, tmp_path_factory, runner="")


@pytest.fixture(params=["meson", "deb"])
def installed(request):
    """An installation for the whole machine, with the C library."""
    return request.getfixturevalue(f"from_{request.param}")


@pytest.fixture(params=["wheel", "git", "pip_in_conda", "recipe"])
def environment(request):
    """An installation in an environment with a Python of its own."""
    return request.getfixturevalue(f"from_{request.param}")


@pytest.fixture(params=["meson", "deb", "wheel", "git", "pip_in_conda", "recipe"])
def anyhow(request):
    return request.getfixturevalue(f"from_{request.param}")


@pytest.mark.parametrize("name", ["ultrasound", "mri", "holography", "despeckling"])
def test_pipeline_makes_a_picture(anyhow, name):
    if anyhow.runner:
        script = f"{anyhow.runner} {name}"
    else:
        script = anyhow.find(f"share/gst-cuda-imaging/pipelines/{name}")
    anyhow.shell(f"{script} pngenc snapshot=true ! filesink location={name}.png")
    picture = np.asarray(Image.open(anyhow.home / f"{name}.png").convert("RGB")).max(axis=2)
    assert min(picture.shape) >= 200 and picture.max() > 160 and picture.min() < 64


def test_every_plugin_is_installed_and_loads_the_installed_library(anyhow):
    for name in ["cudaimaging", "arrayio", *(f"array{name}" for name in FORMAT_PLUGINS)]:
        details = anyhow.shell(f"{anyhow.runner} gst-inspect-1.0 --plugin {name}")
        plugin = re.search(r"Filename +(\S+)", details)[1]
        libraries = anyhow.shell(f"ldd {plugin}")
        ours = re.findall(r"libgstcudaimaging.so.0 => (\S+)", libraries)
        assert all(Path(path).is_relative_to(anyhow.root) for path in [plugin, *ours])
        assert "not found" not in libraries


@pytest.mark.parametrize("suffix", ["tiff", "dcm"])
def test_a_format_with_a_library_of_its_own_is_written_and_read(anyhow, suffix):
    image = np.arange(48, dtype=np.uint16).reshape(6, 8)
    np.save(anyhow.home / "ramp.npy", image)
    for source, target in [("ramp.npy", f"ramp.{suffix}"), (f"ramp.{suffix}", "back.npy")]:
        line = f"arrayfilesrc location={source} ! arrayfilesink location={target}"
        anyhow.shell(f"{anyhow.runner} gst-launch-1.0 {line}")
    assert np.array_equal(np.load(anyhow.home / "back.npy").squeeze(), image)


def test_spread_gives_the_bytes_of_one_run(anyhow):
    np.save(anyhow.home / "frames.npy", np.random.default_rng(0).random((4, 16, 16), np.float32))
    line = "arrayfilesrc location=frames.npy axes=frame:y:x ! cudasrad"
    anyhow.shell(f"{anyhow.runner} gst-launch-1.0 {line} ! arrayfilesink location=whole.npy")
    spread = "spread"
    if not (anyhow.root / "bin/python").exists():  # then Dask is taken from the tests' Python
        folder = anyhow.find("gstcudaimaging/py.typed").parents[1]
        spread = f"PYTHONPATH={folder} {sys.executable} {anyhow.find('bin/spread')}"
    anyhow.shell(f"{spread} -j 1 -n 2 parts.npy {line}")
    assert (anyhow.home / "parts.npy").read_bytes() == (anyhow.home / "whole.npy").read_bytes()


def test_headers_compile_alone_and_are_all_public(installed):
    folder = installed.find("include/gstcudaimaging-1.0")
    headers = sorted(map(str, folder.rglob("*.h")))
    flags = "-Wall -Wextra -Werror $(pkg-config --cflags gstcudaimaging-1.0)"
    for compiler in ["cc -x c -std=c11", "c++ -x c++ -std=c++11"]:
        for header in headers:
            installed.shell(f"{compiler} -fsyntax-only {flags} -include {header} /dev/null")
    included = installed.shell(f"cc -x c -MM {flags} {folder}/common/gstcudaimaging.h").split()
    assert set(headers) <= set(included)


def test_every_declared_function_is_exported(installed):
    headers = installed.find("include/gstcudaimaging-1.0").rglob("*.h")
    text = "".join(header.read_text() for header in headers)
    declared = set(re.findall(r"(?m)^\w[\w *]*[ *]((?:gst_)?img_\w+) \(", text))
    symbols = installed.shell(f"nm -D --defined-only {installed.find('libgstcudaimaging.so.0')}")
    exported = set(re.findall(r"(?m) [A-Z] ([^_].*)$", symbols))
    assert {"gst_img_gpu_wrap", "img_alloc"} <= declared <= exported
    assert all(name.startswith(("gst_img_", "img_")) for name in exported)


def test_a_property_table_builds_in_cxx(installed):
    (installed.home / "table.cc").write_text("""
#include <common/gstcudaimaging.h>
enum Mode { FAST };
struct My { bool b; int i; double d; Mode e; const char *s; GstImgDoubles l; GstImgFraction f;
  GstSample *m; };
static const GstImgProperty table[] = {
  GST_IMG_PROPERTY_BOOLEAN (My, b, "b", GST_IMG_LIVE, true, ""),
  GST_IMG_PROPERTY_INT (My, i, "i", GST_IMG_LIVE, 1, 0, G_MAXINT, ""),
  GST_IMG_PROPERTY_DOUBLE (My, d, "d", GST_IMG_LIVE, 0.5, 0, 1, ""),
  GST_IMG_PROPERTY_ENUM (My, e, "e", GST_IMG_LIVE, FAST, nullptr, ""),
  GST_IMG_PROPERTY_STRING (My, s, "s", GST_IMG_LIVE, "", ""),
  GST_IMG_PROPERTY_DOUBLES (My, l, "l", GST_IMG_LIVE, "<1.0>", 0, 1, ""),
  GST_IMG_PROPERTY_FRACTION (My, f, "f", GST_IMG_LIVE, "1/1", ""),
  GST_IMG_PROPERTY_SAMPLE (My, m, "m", GST_IMG_LIVE, ""),
};
int main () { return table[7].offset != offsetof (My, m) || gst_img_sample_get_device (0) != -1; }
""")
    flags = "$(pkg-config --cflags --libs gstcudaimaging-1.0)"
    installed.shell(f"c++ -std=c++11 -pedantic -Werror table.cc -o table {flags}; ./table")


def test_application_builds_by_pkg_config(installed):
    source = installed.find("embed.c")
    installed.shell(f"cc {source} -o embed -lm $(pkg-config --cflags --libs gstcudaimaging-1.0)")
    assert "a wave of 5 cycles peaks at 5" in installed.shell("./embed")


def test_element_builds_as_the_manual_says(installed):
    (commands,) = re.findall(r"(?s)```sh\n(.*?)```", installed.find("api/elements.md").read_text())
    installed.shell(commands.replace("/usr/share", str(installed.find("share"))))

    frames = np.load(installed.home / "plain.npy").astype(np.float64)
    for later in range(1, len(frames)):
        frames[later] = 0.8 * frames[later - 1] + 0.2 * frames[later]
    assert relative_error(np.load(installed.home / "calm.npy"), frames) < 1e-6


def test_python_package_is_where_python_looks_and_works(installed):
    folder = installed.find("gstcudaimaging/py.typed").parents[1]
    searched = installed.shell("python3 -c 'import site; print(*site.getsitepackages())'").split()
    assert f"/{folder.relative_to(installed.root)}" in searched
    assert installed.shell(f'{sys.executable} -c "{FFT_PROGRAM}"', PYTHONPATH=str(folder)) == "10\n"


def test_uninstalling_leaves_nothing_after_use(tmp_path):
    root = tmp_path / "root"
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    (marker,) = root.rglob("py.typed")
    variables = os.environ | {"PYTHONPATH": str(marker.parents[1]), "PYTHONDONTWRITEBYTECODE": ""}
    run(sys.executable, "-c", "import gstcudaimaging", cwd=tmp_path, env=variables)
    run("ninja", "-C", BUILD, "uninstall")
    assert not list(root.rglob("*"))


def test_viewer_finds_its_libraries(installed):
    libraries = installed.shell(f"ldd {installed.find('bin/gst-cuda-imaging-viewer')}")
    assert "libgtk" in libraries and "not found" not in libraries
    assert "Exec=gst-cuda-imaging-viewer" in installed.find("applications/*.desktop").read_text()


def test_package_needs_no_driver_and_has_the_project_s_version(package):
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libfftw3-single3" in depends and not re.search("nvidia|libcud", depends)
    version = run("dpkg-deb", "--field", package, "Version").strip()
    assert f"version: '{version}'" in (ROOT / "meson.build").read_text()
    assert f"  version: {version}\n" in (ROOT / "packaging/conda/recipe.yaml").read_text()


def test_python_works_with_no_variable_and_sets_none(environment):
    program = f"import os; before = dict(os.environ); {FFT_PROGRAM}; assert os.environ == before"
    assert environment.shell(f'python -c "{program}"') == "10\n"


def test_a_wheel_s_plugins_come_before_an_installed_copy(from_wheel, from_meson):
    others = str(from_meson.find("libcudaimaging.so").parent)
    program = f"{FFT_PROGRAM}; print(open('/proc/self/maps').read())"
    for variable in ["GST_PLUGIN_SYSTEM_PATH", "GST_PLUGIN_PATH", "GST_PLUGIN_PATH_1_0"]:
        paths = {variable: from_meson.variables["GST_PLUGIN_SYSTEM_PATH"]}
        for script in [f'python -c "{program}"', "gst-cuda-imaging gst-inspect-1.0 cudafft"]:
            printed = from_wheel.shell(script, **paths)
            assert str(from_wheel.find("libcudaimaging.so")) in printed and others not in printed


def test_a_wheel_works_in_a_program_that_has_started_gstreamer(from_wheel):
    start = "import ctypes; ctypes.CDLL('libgstreamer-1.0.so.0').gst_init(None, None)"
    assert from_wheel.shell(f'python -c "{start}; {FFT_PROGRAM}"') == "10\n"


def test_the_command_gives_a_shell_the_right_tools_and_returns_its_status(from_wheel, tmp_path):
    (tmp_path / "gst-launch-1.0").symlink_to("/bin/false")
    line = "gst-launch-1.0 -q arraytestsrc num-buffers=1 ! fakesink && exit 7"
    path = f"{tmp_path}:{from_wheel.variables['PATH']}"
    assert from_wheel.shell(f"gst-cuda-imaging bash -c '{line}' || echo $?", PATH=path) == "7\n"
    assert "cannot run absent" in from_wheel.shell("! gst-cuda-imaging absent 2>&1")
    from_wheel.shell("GST_PLUGIN_PATH=$(gst-cuda-imaging --plugin-path) gst-inspect-1.0 cudasrad")


def test_a_wheel_s_viewer_finds_its_libraries(from_wheel):
    assert "Usage" in from_wheel.shell("gst-cuda-imaging gst-cuda-imaging-viewer --help")


def test_the_package_without_plugins_is_described_alike():
    whole, bare = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in [ROOT, ROOT / "python"]
    )
    assert all(whole[key] == bare[key] for key in ["name", "requires-python", "dependencies"])
    assert bare["scripts"].items() < whole["scripts"].items()
    assert f"version: '{bare['version']}'" in (ROOT / "meson.build").read_text()


def refusal_without(libraries, folder, *options):
    """What the wheel's build says on a machine that lacks the development files of these."""
    for searched in run("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        for path in Path(searched).glob("*.pc"):
            if path.stem not in libraries:
                shutil.copy(path, folder)
    command = [ROOT / "packaging/meson-for-pip", "setup", folder / "build", ROOT, "-Dwheel=true"]
    variables = {"PATH": "/usr/bin:/bin", "PKG_CONFIG_LIBDIR": str(folder)}
    result = subprocess.run([*command, *options], env=variables, capture_output=True, text=True)
    assert result.returncode != 0
    return result.stdout


def test_all_that_is_missing_is_named_with_its_package(tmp_path):
    printed = refusal_without(["gstreamer-1.0", "libisal"], tmp_path, "-Dcuda=disabled")
    assert (
        "apt install libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev libisal-dev\n" in printed
    )
    assert "conda-forge gstreamer glib gst-plugins-base isa-l\n" in printed


def test_a_wheel_does_not_silently_lose_the_gpu(tmp_path):
    if not Path("/usr/local/cuda/bin/nvcc").exists():
        pytest.skip("there is no CUDA toolkit in /usr/local/cuda")
    printed = refusal_without(["gstreamer-cuda-1.0"], tmp_path)
    assert "libgstreamer-plugins-bad1.0-dev" in printed and "-Dcuda=disabled" in printed
