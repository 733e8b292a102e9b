#!/usr/bin/python
"""Inspects, saves and restores the etcd member on a host, whether systemd or the kubelet runs it."""

import hashlib
import json
import os
import re
import shutil
import time

from ansible.module_utils.clusterops_host import MANIFESTS, Fault, attempt, read, require_none, run, serve, wait_until_none

SETTINGS = "/etc/etcd.env"
RESTORED = "clusterops-restored"
HOUR = 3600
HASH_BYTES = 32
# Watchers have seen later revisions than the snapshot has. Going past those makes each of them list again.
REVISION_BUMP = 1000000000


def etcdctl(*words):
    return json.loads(run("etcdctl.sh", "--write-out=json", *words))


def inspect(_args=None) -> dict:
    status = etcdctl("endpoint", "status")[0]["Status"]
    # This exits with 1 if a member is unhealthy, and still lists them all.
    answers = json.loads(attempt("etcdctl.sh", "--write-out=json", "endpoint", "health", "--cluster").stdout or "[]")
    healthy = {answer["endpoint"] for answer in answers if answer["health"]}
    members = [
        {
            "peerUrl": member["peerURLs"][0],
            "isHealthy": bool(healthy.intersection(member.get("clientURLs", []))),
            "isLocal": member["ID"] == status["header"]["member_id"],
        }
        for member in etcdctl("member", "list")["members"]
    ]
    return {"members": members, "errors": status.get("errors", [])}


def await_health(args: dict) -> dict:
    def problems() -> list:
        seen = inspect()
        down = [member["peerUrl"] for member in seen["members"] if not member["isHealthy"]]
        count, wanted = len(seen["members"]), args["members"]
        checks = [
            (wanted and count != wanted, "etcd has {} members, and should have {}.".format(count, wanted)),
            (len(down) > args["down"], "Unhealthy etcd members: {}.".format(", ".join(down))),
            (seen["errors"], "etcd reports: {}.".format(", ".join(seen["errors"]))),
        ]
        return [message for is_found, message in checks if is_found]

    return {"problems": wait_until_none(problems, args["seconds"])}


def offline_tool() -> str:
    """etcdutl came with etcd 3.5."""
    return "etcdutl" if shutil.which("etcdutl") else "etcdctl"


def require_whole(path: str) -> None:
    """A snapshot ends with the SHA-256 of the rest, which `snapshot status` does not check."""
    digest, left = hashlib.sha256(), os.path.getsize(path) - HASH_BYTES
    with open(path, "rb") as file:
        while left > 0:
            block = file.read(min(left, 1 << 20))
            digest.update(block)
            left -= len(block)
        if file.read() != digest.digest():
            raise Fault("The snapshot does not match its own checksum.")


def save(args: dict) -> dict:
    path = args["path"]
    run("etcdctl.sh", "snapshot", "save", path, seconds=HOUR)
    require_whole(path)
    status = json.loads(run(offline_tool(), "--write-out=json", "snapshot", "status", path, seconds=HOUR))
    if not status["totalKey"]:
        raise Fault("The snapshot holds no key.")
    owner = os.stat(os.path.dirname(path))
    os.chown(path, owner.st_uid, owner.st_gid)
    return {"revision": status["revision"], "key_count": status["totalKey"]}


def setting(flag: str) -> str:
    manifest = os.path.join(MANIFESTS, "etcd.yaml")
    sources = [
        (SETTINGS, r"^ETCD_{}=(\S+)".format(flag.upper().replace("-", "_"))),
        (manifest, r"--{}=(\S+)".format(flag)),
        (manifest.replace(MANIFESTS, MANIFESTS + "-stopped"), r"--{}=(\S+)".format(flag)),
    ]
    for path, pattern in sources:
        found = os.path.exists(path) and re.search(pattern, read(path), re.MULTILINE)
        if found:
            return found.group(1)
    raise Fault("Neither {} nor {} sets etcd's {}.".format(SETTINGS, manifest, flag))


def identify(_args) -> dict:
    return {"peer": "{}={}".format(setting("name"), setting("initial-advertise-peer-urls"))}


def unpack(args: dict) -> None:
    """Prepares the member's new data beside the old, on the same file system. etcd may still be running."""
    folder = os.path.join(setting("data-dir"), RESTORED)
    shutil.rmtree(folder, ignore_errors=True)
    restore = [offline_tool(), "snapshot", "restore"]
    can_bump = "--bump-revision" in run(*restore, "--help")
    flags = {
        "data-dir": folder,
        "name": setting("name"),
        "initial-advertise-peer-urls": setting("initial-advertise-peer-urls"),
        "initial-cluster": ",".join(args["peers"]),
        # A new cluster ID keeps a member that was not restored from joining.
        "initial-cluster-token": args["cluster_id"],
        **({"bump-revision": REVISION_BUMP, "mark-compacted": "true"} if can_bump else {}),
    }
    run(*restore, args["path"], *("--{}={}".format(*flag) for flag in flags.items()), seconds=HOUR)


def swap(_args) -> dict:
    if os.path.exists(SETTINGS):
        run("systemctl", "stop", "etcd")
    data = setting("data-dir")
    member, aside = os.path.join(data, "member"), os.path.join(data, time.strftime("member-before-restore-%Y%m%d-%H%M%S"))
    if os.path.exists(member):
        os.rename(member, aside)
    os.rename(os.path.join(data, RESTORED, "member"), member)
    os.rmdir(os.path.join(data, RESTORED))
    run("chown", "-R", "--reference", data, member)
    return {"changed": True, "aside": aside}


def start(_args) -> None:
    # The unit is not ready before etcd has a quorum, which needs the other hosts' turn.
    if os.path.exists(SETTINGS):
        run("systemctl", "start", "--no-block", "etcd")


def await_quorum(args: dict) -> None:
    def problems() -> list:
        return ["etcd has no quorum."] if attempt("etcdctl.sh", "endpoint", "health").returncode else []

    require_none(problems, args["seconds"])


if __name__ == "__main__":
    serve(
        {verb.__name__: verb for verb in (inspect, await_health, save, identify, unpack, swap, start, await_quorum)},
        path={},
        peers={"type": "list"},
        cluster_id={},
        members={"type": "int"},
        down={"type": "int", "default": 0},
        seconds={"type": "int", "default": 300},
    )
