"""Leaves ONNX Runtime out of the dependencies where it has no wheel for a reason that markers cannot express.

Those are musl (as on Alpine), an old glibc, macOS 10 and 32-bit Pythons. Installing from source runs this on the
user's machine.
"""

import re

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging import tags

_WITH_ONNX_RUNTIME = re.compile(r"manylinux_2_27_(x86_64|aarch64)|macosx_11_0_universal2|win_(amd64|arm64)")


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        has_wheel = any(map(_WITH_ONNX_RUNTIME.fullmatch, tags.platform_tags()))
        listed = self.config["dependencies"]
        metadata["dependencies"] = [one for one in listed if has_wheel or not one.startswith("onnxruntime")]
