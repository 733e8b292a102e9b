#!/usr/bin/python
"""Finds the files and images that a host lacks, and those that Kubespray would fail to download. It downloads none."""

import base64
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

from ansible.module_utils.clusterops_host import attempt, serve
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.module_utils.urls import ConnectionError as UrlError
from ansible.module_utils.urls import open_url

ERRORS = (OSError, ValueError, HTTPException, UrlError)
SECONDS = 15
# What one version's downloads may take, and what must then stay free. A kubelet evicts pods at 15% by default.
MOST_BYTES, SPARE_SHARE = 2 * 1024**3, 0.2
KUBEADM_IMAGES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
MANIFEST_TYPES = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
]


def cause_of(error: Exception) -> str:
    """Never the error's own text, which may quote an address with its login."""
    if isinstance(error, HTTPError):
        return "HTTP {}".format(error.code)
    reason = getattr(error, "reason", error)
    return getattr(reason, "strerror", None) or type(reason).__name__


def file_fault(item: dict, args: dict):
    login = {"url_username": item.get("username"), "url_password": item.get("password")}
    try:
        open_url(item["url"], timeout=SECONDS, validate_certs=args["validate_certs"], **login).close()
        return None
    except ERRORS as error:
        url = urlsplit(item["url"])
        return "{}://{}{} ({})".format(url.scheme, url.netloc.rpartition("@")[2], url.path, cause_of(error))


def find_manifest(url: str, verifies: bool, login) -> None:
    def ask(address: str, authorization, method: str = "HEAD"):
        headers = {"Accept": ", ".join(MANIFEST_TYPES), **({"Authorization": authorization} if authorization else {})}
        return open_url(address, method=method, headers=headers, timeout=SECONDS, validate_certs=verifies)

    try:
        ask(url, None)
    except HTTPError as error:
        if error.code != 401:
            raise
        challenge = error.headers.get("WWW-Authenticate", "")
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if challenge.lower().startswith("bearer"):
            granted = json.loads(ask("{}?{}".format(fields.pop("realm", ""), urlencode(fields)), login, "GET").read())
            login = "Bearer " + granted.get("token", granted.get("access_token", ""))
        ask(url, login)


def endpoints_of(registry: str, args: dict) -> list:
    """Each place that the runtime would try, with whether it checks the certificate there."""
    given = [entry for entry in args["mirrors"] if entry.get("prefix") in (registry, "_default")]
    mirrors = [(mirror["host"], not mirror.get("skip_verify")) for entry in given for mirror in entry.get("mirrors", [])]
    origin = "https://" + registry.replace("docker.io", "registry-1.docker.io")
    return [*mirrors, (next((entry["server"] for entry in given if entry.get("server")), origin), True)]


def image_fault(image: str, args: dict):
    registry, _, rest = image.partition("/")
    name, _, tag = rest.rpartition(":")
    causes = []
    for address, verifies in endpoints_of(registry, args):
        base = (address if "://" in address else "https://" + address).rstrip("/")
        known = [each for each in args["logins"] if each.get("registry") in (urlsplit(base).netloc, registry)]
        login = known and "Basic " + base64.b64encode("{username}:{password}".format(**known[0]).encode()).decode()
        try:
            find_manifest("{}/{}/manifests/{}".format(base if "/v2" in base else base + "/v2", name, tag), verifies, login)
            return None
        except ERRORS as error:
            # The runtime may have a login or an authority that the variables do not show.
            if getattr(error, "code", 0) in (401, 403) and not login or "CERTIFICATE_VERIFY" in str(error):
                return None
            causes.append(cause_of(error))
    return "{} ({})".format(image, causes[0])


def present_images() -> str:
    listings = [("ctr", "--namespace", "k8s.io", "images", "list", "--quiet"), ("crictl", "images", "--output", "json")]
    return next((attempt(*command).stdout for command in listings if shutil.which(command[0])), "")


def absent(args: dict) -> tuple:
    """Returns the files and the images that Kubespray wants on this host, and that it does not have."""
    groups = set(args["groups"])
    wanted = [item for item in args["downloads"].values() if boolean(item["enabled"]) and groups & set(item["groups"])]
    images = {"{repo}:{tag}".format(**item) for item in wanted if boolean(item.get("container", False))}
    files = [item for item in wanted if not boolean(item.get("container", False))]
    of_kubeadm = (KUBEADM_IMAGES if "kube_control_plane" in groups else []) + (["kube-proxy"] if args["has_proxy"] else [])
    images.update("{}/{}:v{}".format(args["image_repo"], name, args["kube_version"].lstrip("v")) for name in of_kubeadm)
    missing = sorted(images - set(re.findall(r'[^\s",]+', present_images()))) if args["pulls_images"] else []
    return [item for item in files if not os.path.exists(item.get("dest") or "")], missing


def check(args: dict) -> dict:
    files, images = absent(args)
    with ThreadPoolExecutor(8) as pool:
        faults = [*pool.map(lambda item: file_fault(item, args), files), *pool.map(lambda name: image_fault(name, args), images)]
    return {"missing": list(filter(None, faults)), "checked": len(faults)}


def has_room(folder: str) -> bool:
    while not os.path.exists(folder):
        folder = os.path.dirname(os.path.abspath(folder))
    disk = shutil.disk_usage(folder)
    return disk.free - MOST_BYTES >= disk.total * SPARE_SHARE


def lacking(args: dict) -> dict:
    """Returns what may be downloaded ahead of time. Only by its checksum can Kubespray tell that a file is the right one."""
    files, images = absent(args) if all(map(has_room, args["folders"])) else ([], [])
    checked = [dict(item, checksum=item.get("checksum") or item.get("sha256") and "sha256:" + item["sha256"]) for item in files]
    return {"files": [item for item in checked if item["checksum"]], "images": images}


if __name__ == "__main__":
    flag = {"type": "bool"}
    serve(
        {"check": check, "lacking": lacking},
        downloads={"type": "dict"},
        groups={"type": "list"},
        folders={"type": "list"},
        mirrors={"type": "list"},
        logins={"type": "list"},
        image_repo={},
        kube_version={},
        validate_certs=flag,
        pulls_images=flag,
        has_proxy=flag,
    )
