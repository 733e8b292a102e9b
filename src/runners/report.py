"""Hands data to the service, in the lines that report-lines.ts describes.

From bash:   python3 "$CLUSTEROPS_INPUTS/report.py" TYPE <data.json
From Python: runpy.run_path(os.environ["CLUSTEROPS_INPUTS"] + "/report.py")["Reporter"]().send(TYPE, data)
"""

import base64
import hashlib
import hmac
import json
import os
import struct
import sys
import zlib

PART_BYTES = 2900
MOST_REPORT_BYTES = 4 * 1024 * 1024


class Reporter:
    """A forked process needs one of its own: a header must never be used twice."""

    def __init__(self) -> None:
        with open(os.path.join(os.environ["CLUSTEROPS_INPUTS"], "report-key"), encoding="ascii") as file:
            self._key = bytes.fromhex(file.read())
        self._step = int(os.environ["CLUSTEROPS_STEP_INDEX"])
        self._name = os.urandom(12)
        self._number = 0

    def send(self, kind: str, data: object) -> None:
        text = json.dumps({"step": self._step, "type": kind, "data": data}, allow_nan=False).encode()
        if len(text) > MOST_REPORT_BYTES:
            raise ValueError(f'The "{kind}" report is larger than 4 MiB.')
        packed = zlib.compress(text)
        parts = [packed[at : at + PART_BYTES] for at in range(0, len(packed), PART_BYTES)]
        self._number += 1
        sys.stdout.flush()
        for index, part in enumerate(parts):
            sealed = self._seal(self._name + struct.pack(">IHH", self._number, index, len(parts)), part)
            os.write(1, b"::clusterops:report:" + base64.b64encode(sealed) + b"::\n")

    def _seal(self, header: bytes, part: bytes) -> bytes:
        stream = hashlib.shake_256(self._key[:32] + header).digest(len(part))
        sealed = header + bytes(left ^ right for left, right in zip(part, stream))
        return sealed + hmac.new(self._key[32:], sealed, hashlib.sha256).digest()[:16]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: report.py TYPE <data.json")
    try:
        Reporter().send(sys.argv[1], json.load(sys.stdin.buffer))
    except ValueError as error:
        sys.exit(f"clusterops: The report was not sent: {error}")
