"""A virtual display, and a user who works the viewer on it with keys, a mouse and eyes."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from support.launching import BUILD

VIEWER = BUILD / "pipelines" / "viewer" / "gst-cuda-imaging-viewer"
PATIENCE = 90  # seconds, for a busy machine
# With no window manager, the window lies at the screen's corner and has its default size.
CANVAS = np.s_[60:660, 10:800]
QUESTION = np.s_[60:340, 10:1100]
BACKGROUND, ERROR, DEFAULT_BUTTON = (20, 22, 24), (122, 31, 35), (21, 83, 158)


@contextmanager
def virtual_display() -> Iterator[str]:
    """Starts Xvfb, and gives its name."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-noreset"]
    with subprocess.Popen([*command, "-nolisten", "tcp"], stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield ":" + server.stdout.readline().decode().strip()
        finally:
            server.terminate()


class User:
    """Starts the viewer in a folder, apart from any real desktop."""

    def __init__(self, display: str, folder: Path, *arguments: str) -> None:
        self.display, self.folder = display, folder
        self.environment = os.environ | {
            "DISPLAY": display,
            "GDK_BACKEND": "x11",
            "GDK_SCALE": "1",
            "GTK_THEME": "Adwaita:dark",
            "GSETTINGS_BACKEND": "memory",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "NO_AT_BRIDGE": "1",
            "XDG_CONFIG_HOME": str(folder),
            "XDG_DATA_HOME": str(folder),
        }
        self.viewer = subprocess.Popen([VIEWER, *arguments], cwd=folder, env=self.environment)
        self.window = ""

    def run(self, *command: str) -> str:
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def wait(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.viewer.poll() is None, "the viewer has ended"
            if time.monotonic() > deadline:
                ImageGrab.grab(xdisplay=self.display).save(self.folder / "screen.png")
                raise AssertionError(f"waited in vain; see {self.folder / 'screen.png'}")
            time.sleep(0.05)

    def find(self, *criteria: str) -> str:
        return self.run("xdotool", "search", "--onlyvisible", *criteria).strip()

    def focus(self) -> None:
        if not self.window:
            self.wait(lambda: self.find("--pid", str(self.viewer.pid)))
            self.window = self.find("--pid", str(self.viewer.pid))
        # Keys that come after a dialog has closed go to whatever is under the mouse.
        self.run("xdotool", "mousemove", "1279", "899", "windowfocus", self.window)

    def press(self, *keys: str) -> None:
        self.focus()
        self.run("xdotool", "key", *keys)

    def mouse(self, *steps: object) -> None:
        self.run("xdotool", *map(str, steps))

    def answer(self, text: str) -> None:
        """Waits for the form, and fills in the field that it asks for."""
        self.wait(self.sees_form)
        self.focus()
        question = self.look()[QUESTION]
        self.run("xdotool", "type", text)
        self.press("Return")
        self.wait(lambda: (self.look()[QUESTION] != question).any())

    def choose_file(self, shortcut: str, title: str, name: str) -> None:
        self.press(shortcut)
        self.wait(lambda: self.find("--name", title))
        dialog = self.find("--name", title)
        self.run("xdotool", "windowfocus", "--sync", dialog, "key", "ctrl+l", "ctrl+a")
        self.run("xdotool", "type", "--delay", "2", name)

        def has_closed() -> bool:
            """The dialog ignores Return until it has looked at the name."""
            self.run("xdotool", "key", "Return")
            return not self.find("--name", title)

        self.wait(has_closed)

    def launch_line(self) -> str:
        self.press("ctrl+l")
        return self.run("xclip", "-out", "-selection", "clipboard")

    def look(self) -> np.ndarray:
        return np.asarray(ImageGrab.grab(xdisplay=self.display))

    def count(self, colour: tuple[int, int, int], region: tuple[slice, ...] = np.s_[:, :]) -> int:
        return int((abs(self.look()[region] - np.array(colour, np.int16)).max(axis=2) < 8).sum())

    def sees_picture(self) -> bool:
        """Whether much of the canvas is covered, in many shades."""
        canvas = self.look()[CANVAS]
        covered = canvas[(canvas != BACKGROUND).any(axis=2)]
        return len(covered) > 150_000 and len(np.unique(covered[::7])) > 100

    def sees_form(self) -> bool:
        return self.count(DEFAULT_BUTTON, CANVAS) > 1000

    def sees_error(self) -> bool:
        return self.count(ERROR) > 10_000

    def quit(self) -> None:
        self.press("ctrl+q")
        assert self.viewer.wait(PATIENCE) == 0
