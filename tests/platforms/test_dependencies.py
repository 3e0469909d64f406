"""Each platform is asked only for compiled packages that have a wheel for it."""

from itertools import product
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging import tags
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
KERNEL = "6.8.0-51-generic"


def linux(machine, *platforms):
    return ("linux", machine, KERNEL, [f"{platform}_{machine}" for platform in (*platforms, "linux")])


def mac(version, machine, darwin):
    return ("darwin", machine, darwin, list(tags.mac_platforms(version, machine)))


GLIBC = ("manylinux_2_28", "manylinux_2_27")
# The system, then the newest Python with ONNX Runtime, and whether cysqlite has wheels (it has none for 3.15).
PLATFORMS = {
    "Linux": (linux("x86_64", *GLIBC), "3.14", True),
    "Linux on ARM": (linux("aarch64", *GLIBC), "3.14", True),
    "32-bit Raspberry Pi": (linux("armv7l", *GLIBC), "", False),
    "Alpine": (linux("x86_64", "musllinux_1_2"), "", True),
    "Alpine on ARM": (linux("aarch64", "musllinux_1_2"), "", True),
    "macOS 10.15, Intel": (mac((10, 15), "x86_64", "19.6.0"), "", False),
    "macOS 11": (mac((11, 0), "arm64", "20.6.0"), "3.12", True),
    "macOS 12": (mac((12, 0), "arm64", "21.6.0"), "3.12", True),
    "macOS 12, Intel": (mac((12, 0), "x86_64", "21.6.0"), "3.12", False),
    "macOS 13": (mac((13, 0), "arm64", "22.6.0"), "3.13", True),
    "macOS 14": (mac((14, 0), "arm64", "23.2.0"), "3.14", True),
    "macOS 15, Intel": (mac((15, 0), "x86_64", "24.1.0"), "3.13", False),
    "macOS 26": (mac((26, 0), "arm64", "25.0.0"), "3.14", True),
    "macOS of no known release": (mac((14, 0), "arm64", ""), "3.12", True),
    "Windows": (("win32", "AMD64", "11", ["win_amd64"]), "3.14", True),
    "Windows, 32-bit Python": (("win32", "AMD64", "2022Server", ["win32"]), "", True),
    "Windows on ARM": (("win32", "ARM64", "11", ["win_arm64"]), "3.14", False),
    "FreeBSD": (("freebsd14", "amd64", "14.1-RELEASE", ["freebsd_14_1_release_amd64"]), "", False),
}


def required(monkeypatch, platform, python):
    """What an install from source asks for, by name."""
    system, machine, release, platform_tags = platform
    monkeypatch.setattr(tags, "platform_tags", lambda: platform_tags)
    listed = map(Requirement, ProjectMetadata(str(ROOT), PluginManager()).core.dependencies)
    there = {"sys_platform": system, "platform_machine": machine, "platform_release": release, "python_version": python}
    return {one.name: one.specifier for one in listed if not one.marker or one.marker.evaluate(there)}


@pytest.mark.parametrize(("name", "python"), list(product(PLATFORMS, PYTHONS)))
def test_the_compiled_packages_are_those_with_wheels(monkeypatch, name, python):
    platform, newest_with_onnx, has_cysqlite = PLATFORMS[name]
    asked = required(monkeypatch, platform, python)
    assert ("onnxruntime" in asked) == (python <= newest_with_onnx)
    assert asked.keys() & {"cysqlite", "apsw"} == {"cysqlite" if has_cysqlite and python != "3.15" else "apsw"}
    assert ("cryptography" in asked) == ("Intel" in name)


def test_the_oldest_versions_allowed_are_ones_that_work(monkeypatch):
    asked = required(monkeypatch, PLATFORMS["macOS 12, Intel"][0], "3.12")
    assert "1.19.2" in asked["onnxruntime"], "the last for macOS 12"
    assert "1.0.1" not in asked["huggingface-hub"], "it has no tqdm_class"
    assert "3.51.2" not in asked["apsw"], "that SQLite can lose writes"
