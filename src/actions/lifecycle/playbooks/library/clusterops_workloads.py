#!/usr/bin/python
"""Asks a control plane's API what a change must know: before it begins, and after each of its stages."""

import re
from urllib.parse import quote

from ansible.module_utils.clusterops_host import items, kubectl, serve, wait_until_none

WORKLOADS = {"deployments": "Deployment", "statefulsets": "StatefulSet", "daemonsets": "DaemonSet"}
OPERATORS = {"In": "{key} in ({values})", "NotIn": "{key} notin ({values})", "Exists": "{key}", "DoesNotExist": "!{key}"}
MOST_NAMED = 10


def name_of(item: dict) -> str:
    return "{namespace}/{name}".format(**item["metadata"])


def workloads():
    """Yields each one's name, and how many pods it wants and has ready."""
    for plural, kind in WORKLOADS.items():
        for item in items("/apis/apps/v1/" + plural):
            status = item["status"]
            wanted = status.get("desiredNumberScheduled", item["spec"].get("replicas", 0))
            yield "{} {}".format(kind, name_of(item)), wanted, status.get("numberReady", status.get("readyReplicas", 0))


def selector_text(selector: dict) -> str:
    terms = ["{}={}".format(*label) for label in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        terms.append(OPERATORS[term["operator"]].format(key=term["key"], values=",".join(term.get("values", []))))
    return ",".join(terms)


def is_evicted_by_drain(pod: dict) -> bool:
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
    return pod["status"].get("phase") == "Running" and not owners & {"DaemonSet", "Node"}


def blocking_budgets():
    for budget in items("/apis/policy/v1/poddisruptionbudgets"):
        status, selector = budget.get("status", {}), budget["spec"].get("selector")
        if status.get("disruptionsAllowed", 0) > 0 or selector is None:
            continue
        path = "/api/v1/namespaces/{namespace}/pods".format(**budget["metadata"])
        pods = filter(is_evicted_by_drain, items(path, "labelSelector=" + quote(selector_text(selector))))
        yield {
            "name": name_of(budget),
            "nodes": sorted({pod["spec"]["nodeName"] for pod in pods}),
            "isPermanent": status.get("desiredHealthy", 0) >= status.get("expectedPods", 0),
        }


def api_server_versions() -> dict:
    """By node. A kubelet's version says nothing of them, since Kubespray upgrades it before kubeadm runs."""
    pods = items("/api/v1/namespaces/kube-system/pods", "labelSelector=" + quote("component=kube-apiserver"))
    found = ((pod["spec"]["nodeName"], re.search(r":v(\d+\.\d+\.\d+)", pod["spec"]["containers"][0]["image"])) for pod in pods)
    return {node: version.group(1) for node, version in found if version}


def inspect(_args) -> dict:
    return {
        "workloads": [name for name, wanted, ready in workloads() if 0 < wanted <= ready],
        "budgets": list(blocking_budgets()),
        "apiServers": api_server_versions(),
    }


def deprecated_apis(_args) -> dict:
    """Each API server counts only the requests that it has served since it started."""
    lines = re.findall(r"^apiserver_requested_deprecated_apis\{(.*)\} 1", kubectl("get", "--raw", "/metrics"), re.MULTILINE)
    found = [dict(re.findall(r'(\w+)="([^"]*)"', line)) for line in lines]
    return {
        "apis": [
            {"name": "{group}/{version} {resource}".format(**api).lstrip("/"), "removedIn": api["removed_release"]}
            for api in found
            if api.get("removed_release")
        ]
    }


def problems_of(wanted: dict, were_ready: set) -> list:
    excused, expected, version = set(wanted.get("excused", [])), wanted.get("nodes", []), wanted.get("kubeVersion")
    every = {node["metadata"]["name"]: node for node in items("/api/v1/nodes")}
    nodes = {name: node for name, node in every.items() if name not in excused}
    servers = api_server_versions()

    def is_ready(node: dict) -> bool:
        return any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"].get("conditions", []))

    def has_version(name: str) -> bool:
        kubelet = re.search(r"\d+\.\d+\.\d+", nodes[name]["status"]["nodeInfo"]["kubeletVersion"]).group(0)
        return not version or kubelet == version == servers.get(name, version)

    def is_down(name: str, pods: int, ready: int) -> bool:
        return ready + (len(excused) if name.startswith("DaemonSet") else 0) < pods

    cordoned = [name for name, node in nodes.items() if node["spec"].get("unschedulable")]
    checks = [
        ("Not in the cluster", [name for name in expected if name not in every]),
        ("Still in the cluster", [name for name in wanted.get("gone", []) if name in every]),
        ("Not Ready", [name for name, node in nodes.items() if not is_ready(node)]),
        ("Not at {}".format(version), [name for name in expected if name in nodes and not has_version(name)]),
        ("Cordoned", [name for name in cordoned if name not in wanted.get("cordoned", [])]),
        ("Ready before, but not now", [each[0] for each in workloads() if each[0] in were_ready and is_down(*each)]),
    ]
    return [
        "{}: {}{}.".format(title, ", ".join(names[:MOST_NAMED]), " and more" if names[MOST_NAMED:] else "")
        for title, names in checks
        if names
    ]


def await_health(args: dict) -> dict:
    return {"problems": wait_until_none(lambda: problems_of(args["wanted"], set(args["were_ready"])), args["seconds"])}


def heartbeats() -> dict:
    leases = items("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases")
    return {lease["metadata"]["name"]: lease["spec"].get("renewTime") for lease in leases}


def delete_silent_nodes(args: dict) -> dict:
    """After a restore, a node's status is the snapshot's. Only a lease that is renewed shows that its kubelet runs."""
    others = {node["metadata"]["name"] for node in items("/api/v1/nodes")} - set(args["wanted"]["keepsNodes"])
    if not others:
        return {"changed": False}
    before = heartbeats()

    def silent() -> list:
        now = heartbeats()
        return sorted(name for name in others if now.get(name) == before.get(name))

    wait_until_none(silent, args["seconds"])
    gone = silent()
    if gone:
        kubectl("delete", "node", "--wait=false", *gone)
    return {"changed": bool(gone), "deleted": gone}


if __name__ == "__main__":
    serve(
        {verb.__name__: verb for verb in (inspect, deprecated_apis, await_health, delete_silent_nodes)},
        wanted={"type": "dict"},
        were_ready={"type": "list"},
        seconds={"type": "int"},
    )
