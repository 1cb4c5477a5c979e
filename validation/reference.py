"""R's side of a check: computed now, or read from a recording."""

import contextlib
import json
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

import numpy as np

import pyirt
import r_bridge
from r_bridge import routing

Answer = dict[str, Any]  # float arrays and lists of names
Question = Callable[[pyirt.Backend], Answer]
RECORDINGS = resources.files("validation") / "recorded"


class UnansweredError(Exception):
    """R gave no answer to compare with."""


class Reference:
    """The answers about one study. Without a live package there are only those it starts with."""

    def __init__(self, label: str, live: routing.Package | None, source: str) -> None:
        self.label, self._live, self.source = label, live, source
        self.is_old_mirt = label == "mirt 1.41"
        self.answers: dict[str, Answer] = {}
        self.versions: dict[str, str] = {}
        if live is not None:
            self.versions = {"R": routing.session_of(live.environment).versions["R"]}

    @classmethod
    def from_pyirt(cls) -> "Reference":
        return cls(pyirt.BACKEND, None, "native")

    @classmethod
    def from_r(cls, package: str) -> "Reference":
        found = routing.package(package)
        return cls(str(found), found, "live")

    @classmethod
    def from_recording(cls, package: str, case: str) -> "Reference":
        recording = json.loads((RECORDINGS / f"{package}.json").read_text("utf-8"))
        reference = cls(f"{package} {recording['versions'][package]}", None, "recorded")
        reference.versions = {"R, as recorded": recording["versions"]["R"]}
        for topic, answer in recording["cases"].get(case, {}).items():
            reference.answers[topic] = {name: _revived(value) for name, value in answer.items()}
        return reference

    @property
    def is_live(self) -> bool:
        return self._live is not None

    @contextlib.contextmanager
    def in_r(self) -> Iterator[None]:
        """Within this block the bridge uses this R, whose errors leave a question unanswered."""
        assert self._live is not None
        try:
            with r_bridge.using(self._live.environment.name):
                yield
        except r_bridge.RError as error:
            raise UnansweredError(str(error).splitlines()[0]) from error

    def ask(self, topic: str, question: Question) -> Answer:
        if topic not in self.answers:
            if self._live is None:
                raise UnansweredError(f"no answer on '{topic}' was recorded")
            with self.in_r():
                self.answers[topic] = question(r_bridge)
        return self.answers[topic]


def _revived(value: Any) -> Any:
    is_names = isinstance(value, list) and value and isinstance(value[0], str)
    return value if is_names else np.array(value, float)
