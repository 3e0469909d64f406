"""Drives Gemini CLI's terminal interface in tmux. Only there can one process take a second prompt, or `/compress`."""

from tests.clients.machine import wait_for
from tests.clients.model import DONE
from tests.clients.workstation import Workstation

_READY = "Type your message"
_BUSY = ("esc to cancel", "Executing Hook")


class GeminiTerminal:
    def __init__(self, station: Workstation) -> None:
        self._station = station
        self._tmux("new-session", "-d", "-x", "200", "-y", "300", "gemini")
        self._wait_for(_READY)

    def send(self, prompt: str, answer: str = DONE) -> None:
        """Type a prompt, and wait until the answer has appeared below it."""
        # Keys that arrive together can be taken for shortcuts, but a paste cannot.
        self._tmux("set-buffer", prompt, ";", "paste-buffer", "-p")
        wait_for(lambda: prompt in self._screen(), f"Gemini to show “{prompt}”")
        wait_for(self._submit, f"Gemini to take “{prompt}”")
        self._wait_for(answer, below=prompt)

    def close(self) -> None:
        self._tmux("kill-server")

    def _submit(self) -> bool:
        """Return whether the input is empty, or else press Enter. The first press may only complete a command."""
        if _READY in self._screen():
            return True
        self._tmux("send-keys", "Enter")
        return False

    def _wait_for(self, text: str, below: str = "") -> None:
        def is_shown() -> bool:
            screen = self._screen()
            return text in screen[screen.find(below) :] and not any(sign in screen for sign in _BUSY)

        try:
            wait_for(is_shown, f"Gemini to show “{text}”")
        except TimeoutError as error:
            error.add_note(self._screen().strip())
            raise

    def _screen(self) -> str:
        return self._tmux("capture-pane", "-p")

    def _tmux(self, *arguments: str) -> str:
        return self._station.run("tmux", "-S", self._station.folder / "tmux", *arguments)
