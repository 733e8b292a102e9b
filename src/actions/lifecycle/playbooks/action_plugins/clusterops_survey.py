"""The task of preflight.yml. It reports what it finds on a host, and the service judges that."""

import os
import re
import runpy
import shlex

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

OUTBOX = runpy.run_path(os.path.join(os.path.dirname(os.path.dirname(__file__)), "outbox.py"))

# A host that is yet to be installed may have no Python.
LOOK = """
for folder in / /tmp /var/lib /var/lib/containerd /var/lib/kubelet "$@"; do
  [ ! -d "$folder" ] || df -Pk "$folder" | tail -n 1
done
[ ! -e /etc/kubernetes/admin.conf ] || echo has=admin
[ ! -e /etc/kubernetes/kubelet.conf ] || echo has=kubelet
"""
DISK = re.compile(r"\s(\d+)\s+\d+%\s+(/.*?)\s*$", re.MULTILINE)


class ActionModule(ActionBase):
    _supports_check_mode = False

    def run(self, tmp=None, task_vars=None) -> dict:
        super().run(tmp, task_vars)
        name = task_vars["inventory_hostname"]
        try:
            found = self._survey(task_vars)
        except AnsibleError as error:
            found = {"fault": str(error).strip()[-300:]}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        OUTBOX["post"]("survey", f"{task_vars['groups']['all'].index(name):06}", {"name": name, **found})
        return {"changed": False, "answers": "workloads" in found.get("api", {})}

    def _survey(self, task_vars: dict) -> dict:
        args = self._task.args
        looked = self._low_level_execute_command(shlex.join(["sh", "-c", LOOK, "sh", *args["folders"]]))
        free = {mount: int(kib) // 1024 for kib, mount in DISK.findall(looked["stdout"])}
        if not free:
            raise AnsibleError(looked["stderr"] or looked["stdout"] or "It shows no disk.")
        full = [{"mount": mount, "freeMiB": mib} for mount, mib in free.items() if mib < int(args["least_free_mib"])]
        found = {"fullDisks": full, "hasCluster": "has=" in looked["stdout"]}
        if args["is_etcd"]:
            found["etcd"] = self._ask("clusterops_etcd", "inspect", task_vars)
        if "has=admin" in looked["stdout"] and "kube_control_plane" in task_vars["group_names"]:
            found["api"] = self._ask("clusterops_workloads", "inspect", task_vars)
            found["deprecatedApis"] = self._ask("clusterops_workloads", "deprecated_apis", task_vars).get("apis")
        return {field: value for field, value in found.items() if value is not None}

    def _ask(self, module: str, what: str, task_vars: dict) -> dict:
        answer = self._execute_module(module, {"what": what, "bin_dir": self._task.args["bin_dir"]}, task_vars=task_vars)
        if answer.get("failed"):
            return {"fault": str(answer.get("module_stderr") or answer.get("msg"))[-300:]}
        return {field: value for field, value in answer.items() if field != "invocation" and field[0] != "_"}
