"""The files that describe a release agree with each other."""

import json
import re

from harness.stage import CHECKOUT


def first(pattern, name):
    return re.search(pattern, (CHECKOUT / name).read_text(), re.MULTILINE)[1]


def test_every_file_names_the_same_release():
    meta = json.loads((CHECKOUT / "META.json").read_text())
    extension = first(r"^default_version = '(.*)'", "zklock.control")

    assert first(r"^## (\S+)", "CHANGELOG.md") == meta["version"]
    assert first(r"^zklock \((.*)-\d+\)", "debian/changelog") == meta["version"]
    assert first(r'ZKL_RELEASE "(.*)"', "src/core/release.h") == meta["version"]
    assert meta["version"].startswith(f"{extension}.")
    assert meta["provides"]["zklock"]["version"] == meta["version"]
    assert (CHECKOUT / meta["provides"]["zklock"]["file"]).is_file()
