"""Runs the tools that Kubespray leaves on a host. It needs only Python 3.6's own library."""

import glob
import json
import os
import subprocess
import time
from urllib.parse import quote

from ansible.module_utils.basic import AnsibleModule

KUBERNETES = "/etc/kubernetes"
ADMIN_CONF = KUBERNETES + "/admin.conf"
MANIFESTS = KUBERNETES + "/manifests"


class Fault(Exception):
    """Its message is for the user."""


def attempt(*command, stdin=None, seconds=120):
    """Returns the finished process, whatever its exit code."""
    try:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.run(command, input=stdin, timeout=seconds, check=False, **pipes)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Fault("{} did not run: {}".format(command[0], error))


def run(*command, **options) -> str:
    done = attempt(*command, **options)
    if done.returncode != 0:
        raise Fault("{} failed: {}".format(command[0], (done.stderr.strip().splitlines() or ["no output"])[-1]))
    return done.stdout


def read(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


def kubectl(*words, **options) -> str:
    return run("kubectl", "--kubeconfig", ADMIN_CONF, "--request-timeout=30s", *words, **options)


def items(path: str, query: str = ""):
    token = ""
    while True:
        page = json.loads(kubectl("get", "--raw", "{}?limit=500&continue={}&{}".format(path, quote(token), query)))
        yield from page["items"] or []
        token = page["metadata"].get("continue")
        if not token:
            return


def wait_until_none(find_problems, seconds: int) -> list:
    """Returns the problems that are left when the time is up. A Fault counts as one."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            problems = find_problems()
        except Fault as fault:
            problems = [str(fault)]
        if not problems or time.monotonic() >= deadline:
            return problems
        time.sleep(2)


def require_none(find_problems, seconds: int) -> None:
    problems = wait_until_none(find_problems, seconds)
    if problems:
        raise Fault("After {} s: {}".format(seconds, " ".join(problems)))


def pids_of(component: str) -> set:
    """Finds a static pod's process. Another cluster's control plane may run in a pod here, but from other files."""
    found = set()
    for path in glob.glob("/proc/[0-9]*/cmdline"):
        try:
            with open(path, "rb") as file:
                words = file.read().decode(errors="replace").split("\0")
        except OSError:
            continue
        if os.path.basename(words[0]) == component and any(KUBERNETES in word for word in words[1:]):
            found.add(path)
    return found


def serve(verbs: dict, **arguments) -> None:
    """Is a module's whole `main`. The argument `what` names the verb, which gets the others and returns the result."""
    module = AnsibleModule(dict(arguments, what={"choices": list(verbs)}, bin_dir={"default": ""}))
    folders = [module.params["bin_dir"], "/usr/local/bin", "/opt/bin", os.environ.get("PATH", "")]
    os.environ["PATH"] = ":".join(filter(None, folders))
    os.umask(0o077)
    try:
        module.exit_json(**(verbs[module.params["what"]](module.params) or {"changed": True}))
    except Fault as fault:
        module.fail_json(msg=str(fault))
