#!/usr/bin/python
"""Calls a cluster's API with a kubeconfig's login: as a module on a control plane, or from clusterops_cluster.py.

It needs only Python 3.6's own library, since a host may have neither kubectl nor a YAML parser.
"""

import base64
import http.client
import json
import socket
import ssl
import tempfile
import time
from urllib.parse import quote, urlsplit

from ansible.module_utils.basic import AnsibleModule

TIMEOUT_SECONDS = 5
ERRORS = (OSError, ValueError, http.client.HTTPException)
ADDONS = ["/apis/apps/v1/namespaces/kube-system/" + plural for plural in ("deployments", "daemonsets")]


def context_of(login: dict, folder=None) -> ssl.SSLContext:
    """`folder` holds the client's key for a moment, since OpenSSL reads one only from a file."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if login["authority"]:
        context.load_verify_locations(cadata=base64.b64decode(login["authority"]).decode())
    else:
        context.load_default_certs()
    if login["certificate"] and login["key"]:
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            file.write(base64.b64decode(login["certificate"]) + b"\n" + base64.b64decode(login["key"]))
            file.flush()
            context.load_cert_chain(file.name)
    return context


def connect(host: str, port: int) -> socket.socket:
    return socket.create_connection((host, port), TIMEOUT_SECONDS)


def get(login: dict, context: ssl.SSLContext, server: dict, path: str, dial=connect) -> dict:
    url = urlsplit(server["url"])
    connection = http.client.HTTPConnection(url.hostname, url.port or 443)
    try:
        plain = dial(url.hostname, url.port or 443)
        connection.sock = context.wrap_socket(plain, server_hostname=server["name"] or url.hostname)
        headers = {"Authorization": "Bearer " + login["token"]} if login["token"] else {}
        connection.request("GET", url.path.rstrip("/") + path, headers=headers)
        response = connection.getresponse()
        if response.status != 200:
            raise ValueError("HTTP {}".format(response.status))
        return json.loads(response.read().decode())
    finally:
        connection.close()


def try_servers(login: dict, servers: list, folder=None, dial=connect) -> list:
    """Returns each server's error, ending with None for the first server that accepts the login."""
    # A login that a program or a file supplies cannot be tried here, but the server's certificate can.
    path = "/api" if login["token"] or login["key"] else "/version"
    faults = []
    for server in servers:
        try:
            get(login, context_of(login, folder), server, path, dial)
            return faults + [None]
        except ERRORS as error:
            faults.append(str(error))
    return faults


def only(mapping: dict, *names: str) -> dict:
    return {name: mapping[name] for name in names if name in mapping}


def read_cluster(ask) -> dict:
    """Returns the version, nodes and add-ons, with only the fields that the service reads."""

    def items(path: str):
        token = ""
        while True:
            page = ask("{}?limit=250&continue={}".format(path, quote(token)))
            yield from page["items"] or []
            token = page["metadata"].get("continue")
            if not token:
                return

    def node(item: dict) -> dict:
        labels = {name: "" for name in item["metadata"].get("labels", {}) if name.startswith("node-role.")}
        status = item["status"]
        ready = [only(entry, "type", "status") for entry in status.get("conditions", []) if entry["type"] == "Ready"]
        return {
            "metadata": {"name": item["metadata"]["name"], "labels": labels},
            "spec": only(item["spec"], "unschedulable"),
            "status": dict(only(status, "addresses"), conditions=ready, nodeInfo=only(status["nodeInfo"], "kubeletVersion")),
        }

    def addon(item: dict) -> dict:
        counts = only(item["status"], "availableReplicas", "desiredNumberScheduled", "numberAvailable")
        return {"metadata": only(item["metadata"], "name"), "spec": only(item["spec"], "replicas"), "status": counts}

    return {
        "version": ask("/version")["gitVersion"],
        "nodes": [node(item) for item in items("/api/v1/nodes")],
        "addons": [addon(item) for path in ADDONS for item in items(path)],
    }


def is_starting(cluster: dict) -> bool:
    """Ignores a node whose state is Unknown: its kubelet is silent, and waiting does not fix that."""
    states = [entry["status"] for node in cluster["nodes"] for entry in node["status"]["conditions"]]
    return "False" in states or any(
        (addon["spec"].get("replicas") or addon["status"].get("desiredNumberScheduled"))
        and not (addon["status"].get("availableReplicas") or addon["status"].get("numberAvailable"))
        for addon in cluster["addons"]
    )


def observe(login: dict, server: dict, seconds: int):
    """Waits `seconds` for the cluster to settle, or a quarter of that for an API that has not answered yet."""
    context, began, cluster = context_of(login), time.monotonic(), None
    while True:
        try:
            cluster = read_cluster(lambda path: get(login, context, server, path))
            if not is_starting(cluster):
                return cluster
        except ERRORS:
            pass
        if time.monotonic() - began >= (seconds if cluster else seconds / 4):
            return cluster
        time.sleep(2)


def main() -> None:
    secret = {"type": "str", "no_log": True}
    fields = {"authority": {}, "certificate": {}, "key": secret, "token": secret}
    module = AnsibleModule(
        {"login": {"type": "dict", "options": fields}, "servers": {"type": "list"}, "observe_seconds": {"type": "int"}}
    )
    login, servers, seconds = (module.params[name] for name in ("login", "servers", "observe_seconds"))
    if seconds is None:
        module.exit_json(faults=try_servers(login, servers))
    module.exit_json(cluster=observe(login, servers[0], seconds))


if __name__ == "__main__":
    main()
