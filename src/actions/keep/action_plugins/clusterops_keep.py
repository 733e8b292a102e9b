"""The one task of kubeconfig.yml and of precheck.yml.

What it finds goes to the outbox that keep.py sends, and never into a task's result, which Ansible may print.
It is a plugin because a task delegated to localhost would still obey the cluster's ansible_connection and
ansible_become.
"""

import base64
import json
import os
import re
import shlex
import time
from urllib.parse import urlsplit

import yaml
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

# kubeadm puts it in every API server's certificate, where the address that SSH uses may be missing.
SERVER_NAME = "kubernetes.default.svc"

SURVEY = """
echo "time=$(date +%s)"
echo "cpus=$(grep -c ^processor /proc/cpuinfo)"
sed -n 's/^MemTotal: *\\([0-9]*\\).*/memory=\\1/p' /proc/meminfo
grep -qsx kubelet /proc/[0-9]*/comm && echo kubelet=1
grep -qsx dockerd /proc/[0-9]*/comm && echo docker=1
grep -qsE '^[0-9a-f]{32} [0-9a-f]+ [0-9a-f]+ 00 ' /proc/net/if_inet6 && echo ipv6=1
true
"""


def write_private(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(f"{path}.new", path)


def post(kind: str, name: str, data: object) -> None:
    write_private(os.path.join(os.environ["AUTH_DIR"], "outbox", kind, f"{name}.json"), json.dumps(data))


def kubeconfig_copies() -> list:
    """For the attempt's later steps: where kubean's hooks look for it, and where a Helm step does."""
    return [os.path.join(os.environ["CONF_DIR"], ".kube", "config"), os.path.join(os.environ["AUTH_DIR"], "kubeconfig")]


def pointed_at(text: bytes, address: str, server: str) -> dict:
    """kubeadm's own names 127.0.0.1, or an address that only the nodes know."""
    try:
        config = yaml.safe_load(text)
        current = next(entry for entry in config["contexts"] if entry["name"] == config["current-context"])
        cluster = next(entry for entry in config["clusters"] if entry["name"] == current["context"]["cluster"])
        old = urlsplit(cluster["cluster"]["server"])
        host = f"[{address}]" if ":" in address else address
        cluster["cluster"]["server"] = server or f"https://{host}:{old.port or 443}"
    except (yaml.YAMLError, StopIteration, AttributeError, KeyError, TypeError, ValueError):
        # The parser's own message quotes the text.
        return {}
    if not server and old.hostname != address:
        cluster["cluster"].setdefault("tls-server-name", SERVER_NAME)
    return config


def numbers_in(version: object) -> tuple:
    return tuple(int(part) for part in re.findall(r"\d+", str(version))[:2])


def problems_of(host: dict, args: dict) -> list:
    """Each as its code, whether it fails the host, and its message."""
    kernel, version, skew = host["kernel"], args["kube_version"], host["clockSkewSeconds"]
    is_old = numbers_in(kernel) < (4, 19) and numbers_in(version) >= (1, 32)
    is_excused = {"SystemVerification", "all"} & set(args["ignored_preflight_errors"])
    least = int(args["least_memory_mib"])
    old_kernel = (
        f"Kernel {kernel} is too old for Kubernetes {version}. "
        "Upgrade it to 4.19 or later, or add SystemVerification to kubeadm_ignore_preflight_errors."
    )
    checks = [
        (is_old, "KernelTooOld", not is_excused, old_kernel),
        (host["memoryMiB"] < least, "TooLittleMemory", False, f"It has {host['memoryMiB']} MiB, and needs {least}."),
        (abs(skew) > 5, "ClockSkewed", False, f"Its clock is {abs(skew)} s {'ahead' if skew > 0 else 'behind'}."),
        (host["hasKubelet"], "KubeletRunning", False, "A kubelet is already running on it."),
        (host["hasDocker"], "DockerRunning", False, "Docker is running on it, which an install may remove."),
    ]
    return [{"code": code, "isFatal": fatal, "message": text} for found, code, fatal, text in checks if found]


class ActionModule(ActionBase):
    _supports_check_mode = False

    def run(self, tmp=None, task_vars=None) -> dict:
        super().run(tmp, task_vars)
        args = self._task.args
        try:
            work = {"kubeconfig": self._kubeconfig, "no-kubeconfig": self._forget, "precheck": self._precheck}
            return work[args["what"]](args, task_vars)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _kubeconfig(self, args: dict, task_vars: dict) -> dict:
        read = self._execute_module("ansible.legacy.slurp", {"src": args["path"]}, task_vars=task_vars)
        if "content" not in read:
            raise AnsibleActionFail(f"Cannot read {args['path']}.")
        config = pointed_at(base64.b64decode(read["content"]), str(args["address"]), str(args["server"]))
        if not config:
            raise AnsibleActionFail(f"{args['path']} is no kubeconfig with a current context.")
        text = yaml.safe_dump(config, sort_keys=False)
        post("kubeconfig", "kubeconfig", {"text": text})
        for path in kubeconfig_copies():
            write_private(path, text)
        return {"changed": False}

    def _forget(self, _args: dict, _task_vars: dict) -> dict:
        post("kubeconfig", "kubeconfig", {"text": None})
        for path in filter(os.path.exists, kubeconfig_copies()):
            os.remove(path)
        return {"changed": False}

    def _precheck(self, args: dict, task_vars: dict) -> dict:
        name = task_vars["inventory_hostname"]
        place = f"{task_vars['groups']['all'].index(name):06}"
        try:
            host = self._survey(task_vars)
        except (AnsibleConnectionFailure, AnsibleActionFail) as error:
            code = "Unreachable" if isinstance(error, AnsibleConnectionFailure) else "NotSurveyed"
            post("precheck", place, {"name": name, "problems": [{"code": code, "isFatal": True, "message": str(error)}]})
            raise
        problems = problems_of(host, args)
        post("precheck", place, {"name": name, **host, "problems": problems})
        fatal = " ".join(problem["message"] for problem in problems if problem["isFatal"])
        return {"changed": False, "failed": bool(fatal), "msg": fatal, "problems": problems}

    def _survey(self, task_vars: dict) -> dict:
        gathered = self._execute_module("ansible.legacy.setup", {"gather_subset": ["!all"]}, task_vars=task_vars)
        if gathered.get("failed"):
            raise AnsibleActionFail(gathered.get("module_stderr") or gathered.get("msg") or "Facts were not gathered.")
        facts = gathered["ansible_facts"]
        before = time.time()
        output = self._low_level_execute_command(f"sh -c {shlex.quote(SURVEY)}")["stdout"]
        after = time.time()
        seen = {key: int(value) for key, value in re.findall(r"^(\w+)=(\d+)\s*$", output, re.MULTILINE)}
        if "time" not in seen or "memory" not in seen:
            raise AnsibleActionFail("It shows no time or no memory. Is it a Linux host?")
        return {
            "os": f"{facts.get('ansible_distribution')} {facts.get('ansible_distribution_version')}",
            "osFamily": facts.get("ansible_os_family", ""),
            "packageManager": facts.get("ansible_pkg_mgr", ""),
            "kernel": facts.get("ansible_kernel", ""),
            "arch": facts.get("ansible_architecture", ""),
            "timeZone": facts.get("ansible_date_time", {}).get("tz", ""),
            "cpus": seen.get("cpus", 0),
            "memoryMiB": seen["memory"] // 1024,
            # Only what the time of the round trip cannot explain.
            "clockSkewSeconds": seen["time"] - min(max(seen["time"], int(before)), int(after)),
            "hasIpv6": "ipv6" in seen,
            "hasKubelet": "kubelet" in seen,
            "hasDocker": "docker" in seen,
        }
