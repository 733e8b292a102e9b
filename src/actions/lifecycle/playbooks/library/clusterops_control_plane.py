#!/usr/bin/python
"""Does on a control plane what Kubespray leaves to be done by hand."""

import glob
import json
import os
import re
import shutil
import socket

from ansible.module_utils.clusterops_host import (
    ADMIN_CONF,
    KUBERNETES,
    MANIFESTS,
    Fault,
    kubectl,
    pids_of,
    read,
    require_none,
    run,
    serve,
)

STOPPED = MANIFESTS + "-stopped"
CONFIG = KUBERNETES + "/kubeadm-config.yaml"
COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"]
SECONDS = 300
ADDRESS = r"(?:\d+(?:\.\d+){3}|\[[0-9a-fA-F:]+\]):\d+"


def manifest_of(component: str) -> str:
    return os.path.join(MANIFESTS, component + ".yaml")


def own_address() -> str:
    flags = dict(re.findall(r"--(advertise-address|secure-port)=(\S+)", read(manifest_of("kube-apiserver"))))
    return ("[{}]:{}" if ":" in flags["advertise-address"] else "{}:{}").format(flags["advertise-address"], flags["secure-port"])


def stop(_args=None) -> None:
    """The kubelet stops a static pod whose manifest is gone. That works with any container runtime."""
    os.makedirs(STOPPED, exist_ok=True)
    for path in filter(os.path.exists, map(manifest_of, COMPONENTS)):
        os.rename(path, os.path.join(STOPPED, os.path.basename(path)))
    stopped = [name for name in COMPONENTS if os.path.exists(os.path.join(STOPPED, name + ".yaml"))]
    require_none(lambda: [name + " still runs." for name in stopped if pids_of(name)], SECONDS)


def start(_args=None) -> None:
    for path in glob.glob(STOPPED + "/*.yaml"):
        os.rename(path, os.path.join(MANIFESTS, os.path.basename(path)))
    shutil.rmtree(STOPPED, ignore_errors=True)


def await_ready(_args=None) -> None:
    def problems() -> list:
        kubectl("--server", "https://" + own_address(), "get", "--raw", "/readyz")
        return [name + " does not run." for name in COMPONENTS[:3] if not pids_of(name)]

    require_none(problems, SECONDS)


def renew(_args) -> None:
    run("kubeadm", "certs", "renew", "all", "--config", CONFIG)
    if os.path.exists("/root/.kube/config"):
        shutil.copyfile(ADMIN_CONF, "/root/.kube/config")
    try:
        stop()
    finally:
        start()
    await_ready()


def edit(namespace: str, name: str, key: str, change) -> None:
    text = json.loads(kubectl("-n", namespace, "get", "configmap", name, "-o", "json"))["data"][key]
    edited = change(text)
    if edited != text:
        kubectl("-n", namespace, "patch", "configmap", name, "--type=merge", "-p", json.dumps({"data": {key: edited}}))


def answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), 5).close()
        return True
    except OSError:
        return False


def lead(args: dict) -> None:
    """Makes this the control plane that new nodes join through, and drops the etcd members that they cannot reach."""

    def with_own_address(field: str, text: str) -> str:
        pattern = r"({}: (?:https://)?['\"]?){}".format(field, ADDRESS)
        return text if args["has_load_balancer"] else re.sub(pattern, lambda found: found.group(1) + own_address(), text)

    def with_live_members(text: str) -> str:
        pattern = r"^ *- https://({})\n".format(ADDRESS)
        live = list(filter(answers, re.findall(pattern, text, re.MULTILINE)))
        return re.sub(pattern, lambda found: found.group(0) if found.group(1) in live or not live else "", text, flags=re.MULTILINE)

    edit("kube-public", "cluster-info", "kubeconfig", lambda text: with_own_address("server", text))
    edit(
        "kube-system",
        "kubeadm-config",
        "ClusterConfiguration",
        lambda text: with_live_members(with_own_address("controlPlaneEndpoint", text)),
    )


def upload(_args) -> None:
    run("kubeadm", "init", "phase", "upload-config", "kubeadm", "--config", CONFIG)


def rewrite(_args) -> dict:
    """cluster.yml writes kubeadm's configuration, but never the static pods that follow from it."""
    before = {name: (read(manifest_of(name)), pids_of(name)) for name in COMPONENTS[:3]}
    run("kubeadm", "init", "phase", "control-plane", "all", "--config", CONFIG)
    changed = {name: pids for name, (text, pids) in before.items() if read(manifest_of(name)) != text}
    try:
        require_none(lambda: [name + " has not restarted." for name, pids in changed.items() if pids & pids_of(name)], SECONDS)
        await_ready()
    except Fault as fault:
        for name in changed:
            with open(manifest_of(name), "w", encoding="utf-8") as file:
                file.write(before[name][0])
        raise Fault("The control plane did not come up with its new settings, so it has its old ones again. {}".format(fault))
    return {"changed": bool(changed)}


if __name__ == "__main__":
    serve(
        {verb.__name__: verb for verb in (stop, start, await_ready, renew, lead, upload, rewrite)},
        has_load_balancer={"type": "bool"},
    )
