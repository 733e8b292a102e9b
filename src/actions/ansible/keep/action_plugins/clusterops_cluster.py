"""Reads a control plane's kubeconfig, to store it (kubeconfig.yml) or to list the nodes (observe.yml)."""

import base64
import glob
import os
import runpy
import time
from urllib.parse import urlsplit

import yaml
from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

FOLDER = os.path.dirname(os.path.dirname(__file__))
OUTBOX = runpy.run_path(os.path.join(FOLDER, "outbox.py"))
BASTION = runpy.run_path(os.path.join(FOLDER, "bastion.py"))

# kubeadm puts this name in every API server's certificate, which may lack the address that SSH uses.
SERVER_NAME = "kubernetes.default.svc"


def kubeconfig_copies() -> list:
    """The paths where later steps look for the kubeconfig: one for kubean's hooks, the others for Helm steps."""
    in_auth = [os.path.join(os.environ["AUTH_DIR"], name) for name in ("kubeconfig", "kubeconfig.fresh")]
    return [os.path.join(os.environ["CONF_DIR"], ".kube", "config"), *in_auth]


def parse(text: bytes):
    """Returns the kubeconfig, its current cluster and that context's login, or None if it is invalid."""
    try:
        config = yaml.safe_load(text)

        def named(kind: str, name: str) -> dict:
            return next((entry[kind] for entry in config.get(f"{kind}s") or [] if entry["name"] == name), {})

        context = named("context", config["current-context"])
        cluster, user = named("cluster", context["cluster"]), named("user", context.get("user"))
        login = {
            "authority": cluster.get("certificate-authority-data"),
            "certificate": user.get("client-certificate-data"),
            "key": user.get("client-key-data"),
            "token": user.get("token"),
        }
        return (config, cluster, login) if urlsplit(cluster["server"]).port != 0 else None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        # The parser's message is dropped, since it quotes the kubeconfig.
        return None


def servers_for(cluster: dict, args: dict) -> list:
    """Lists addresses to try, best first. kubeadm's own may be 127.0.0.1, node-internal or a load balancer."""
    own_name = cluster.get("tls-server-name")
    if args["server"]:
        return [{"url": str(args["server"]), "name": own_name, "is_shared": True}]
    old, balancer = urlsplit(cluster["server"]), args["load_balancer"] or {}
    ports = [old.port or 443, int(args["port"])]
    is_local = old.hostname in ("localhost", "::1", "0.0.0.0") or old.hostname.startswith("127.")
    places = [
        *((args["vip"], port, True) for port in ports),
        (balancer.get("address"), balancer.get("port") or args["port"], True),
        (balancer and not is_local and old.hostname, ports[0], True),
        *((args["address"], port, False) for port in ports),
        (not is_local and old.hostname, ports[0], False),
    ]
    servers = {}
    for host, port, is_shared in places:
        if host:
            url = f"https://[{host}]:{port}" if ":" in str(host) else f"https://{host}:{port}"
            name = own_name or (None if host == old.hostname else SERVER_NAME)
            servers.setdefault(url, {"url": url, "name": name, "is_shared": is_shared})
    return list(servers.values())


def describe(servers: list, faults: list) -> str:
    return "; ".join(f"{server['url']}: {fault}" for server, fault in zip(servers, faults) if fault)


class ActionModule(ActionBase):
    _supports_check_mode = False

    def run(self, tmp=None, task_vars=None) -> dict:
        super().run(tmp, task_vars)
        args = self._task.args
        try:
            {"keep": self._keep, "forget": self._forget, "observe": self._observe}[args["what"]](args, task_vars)
            return {"changed": False}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _read(self, path: str, task_vars: dict) -> tuple:
        read = self._execute_module("ansible.legacy.slurp", {"src": path}, task_vars=task_vars)
        if "content" not in read:
            raise AnsibleActionFail(f"Cannot read {path}.")
        parsed = parse(base64.b64decode(read["content"]))
        if not parsed:
            raise AnsibleActionFail(f"{path} is no kubeconfig with a current context.")
        return parsed

    def _keep(self, args: dict, task_vars: dict) -> None:
        config, cluster, login = self._read(args["path"], task_vars)
        server = self._choose(servers_for(cluster, args), login, task_vars)
        cluster.update({"server": server["url"]}, **({"tls-server-name": server["name"]} if server["name"] else {}))
        text = yaml.safe_dump(config, sort_keys=False)
        OUTBOX["post"]("kubeconfig", "kubeconfig", {"text": text, "replaces": os.environ.get("CLUSTEROPS_REPLACES")})
        for path in kubeconfig_copies():
            OUTBOX["write_private"](path, text)

    def _choose(self, servers: list, login: dict, task_vars: dict) -> dict:
        """Returns the first server that works by the cluster's route or, failing that, from the control plane."""
        for pause in (0, 3):
            time.sleep(pause)
            faults = self._try_routes(servers, login)
            if faults[-1] is None:
                server = servers[len(faults) - 1]
                if servers[0]["is_shared"] and not server["is_shared"]:
                    message = f"The kubeconfig names one node, {server['url']}, since the shared address does not work"
                    self._caveat("LoadBalancerUnreachable", f"{message}: {describe(servers, faults)}.")
                return server
            given = {"login": login, "servers": servers}
            from_host = self._execute_module("clusterops_api", given, task_vars=task_vars).get("faults") or [""]
            if from_host[-1] is None:
                server = servers[len(from_host) - 1]
                message = f"The kubeconfig for {server['url']} works from the control plane, but not from the runner"
                self._caveat("ClusterUnreachable", f"{message}: {describe(servers, faults)}.")
                return server
        advice = "Fix the API server, or set kubeconfig_server."
        raise AnsibleActionFail(f"The kubeconfig works at no address, and was not kept. {describe(servers, faults)}. {advice}")

    def _try_routes(self, servers: list, login: dict) -> list:
        """Like try_servers, by each route that the cluster's apiRoute lets probes and Helm take."""
        try_servers = runpy.run_path(os.path.join(FOLDER, "library", "clusterops_api.py"))["try_servers"]
        route, folder = os.environ.get("CLUSTEROPS_API_ROUTE"), os.environ["AUTH_DIR"]
        command = route and BASTION["proxy_command_of"](self._connection)
        direct = [] if command and route == "bastion" else try_servers(login, servers, folder)
        if not command or None in direct:
            return direct
        with BASTION["dialer"](command) as dial:
            faults = [fault and f"through the bastion, {fault}" for fault in try_servers(login, servers, folder, dial)]
        return [fault and f"{fault}, and directly, {other}" for fault, other in zip(faults, direct)] or faults

    def _caveat(self, reason: str, message: str) -> None:
        OUTBOX["post"]("failure", "kubeconfig", {"reason": reason, "message": message})

    def _forget(self, _args: dict, _task_vars: dict) -> None:
        OUTBOX["post"]("kubeconfig", "kubeconfig", {"text": None})
        for path in {*kubeconfig_copies(), *glob.glob(os.path.join(glob.escape(os.environ["AUTH_DIR"]), "*.fresh"))}:
            if os.path.exists(path):
                os.remove(path)

    def _observe(self, args: dict, task_vars: dict) -> None:
        if os.path.exists(OUTBOX["path_of"]("observation", "cluster")):
            return
        _, cluster, login = self._read(args["path"], task_vars)
        given = {
            "login": login,
            "servers": [{"url": cluster["server"], "name": cluster.get("tls-server-name")}],
            "observe_seconds": int(args["seconds"]) if args["has_passed"] else 0,
        }
        seen = self._execute_module("clusterops_api", given, task_vars=task_vars).get("cluster")
        if seen:
            OUTBOX["post"]("observation", "cluster", {**seen, "hasPassed": bool(args["has_passed"])})
