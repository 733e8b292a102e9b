"""Sends the service what a playbook left to keep. It prints none of it.

keep.py watch   sends Kubespray's credentials as they appear, so that even a killed run loses none
keep.py end     sends them once more, with whatever our own playbooks put in the outbox
"""

import json
import os
import runpy
import shutil
import sys
import time

CREDENTIALS = os.path.join(os.environ["CONF_DIR"], "credentials")
OUTBOX = os.path.join(os.environ["AUTH_DIR"], "outbox")
MOST_FILE_BYTES = 64 * 1024


def send(kind: str, data: object) -> None:
    runpy.run_path(os.path.join(os.environ["CLUSTEROPS_INPUTS"], "report.py"))["Reporter"]().send(kind, data)


def read_credentials() -> dict:
    """Returns the texts by path. A file that cannot be kept maps to None, so that the service logs it."""
    found = {}
    for folder, _, names in os.walk(CREDENTIALS):
        for path in (os.path.join(folder, name) for name in names if not name.endswith(".ansible_lockfile")):
            name = os.path.relpath(path, CREDENTIALS)
            try:
                # Skip empty files: Ansible creates a password's file before it writes to it.
                size = os.path.getsize(path) if os.path.isfile(path) else 0
                if size > 0:
                    with open(path, encoding="utf-8", newline="") as file:
                        found[name] = file.read() if size <= MOST_FILE_BYTES else None
            except (OSError, UnicodeDecodeError):
                found[name] = None
    return found


def watch() -> None:
    step, sent = os.getppid(), {}
    while os.getppid() == step:
        time.sleep(0.5)
        found = read_credentials()
        changed = {name: text for name, text in found.items() if text is not None and sent.get(name) != text}
        if changed:
            send("credentials", changed)
        sent = found


def read_outbox(kind: str) -> list:
    folder = os.path.join(OUTBOX, kind)
    entries = []
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
        if name.endswith(".json"):
            with open(os.path.join(folder, name), encoding="utf-8") as file:
                entries.append(json.load(file))
    return entries


def end() -> None:
    for kind in ("kubeconfig", "failure", "observation"):
        for entry in read_outbox(kind):
            send(kind, entry)
    for kind in ("precheck", "survey"):
        hosts = read_outbox(kind)
        if hosts:
            send(kind, hosts)
    shutil.rmtree(OUTBOX, ignore_errors=True)
    credentials = read_credentials()
    if credentials:
        send("credentials", credentials)


{"watch": watch, "end": end}[sys.argv[1]]()
