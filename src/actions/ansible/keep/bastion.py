"""Connects to an address behind the jump host or proxy through which Ansible reaches a host."""

import contextlib
import os
import re
import shlex
import shutil
import socket
import subprocess

# This includes the login at each jump host.
TIMEOUT_SECONDS = 15
OPTION = re.compile(r"(?:(?:-o)?\s*proxy(command|jump)[=\s]+|-J)(.*)", re.I | re.S)


def proxy_command_of(connection):
    """Returns the connection's ProxyCommand, or one that does what its ProxyJump says, or None."""
    try:
        given = [connection.get_option(name) or "" for name in ("ssh_args", "ssh_common_args", "ssh_extra_args")]
    except KeyError:
        # The connection is not OpenSSH's.
        return None
    words = iter(shlex.split(" ".join(given)))
    for found in filter(None, map(OPTION.fullmatch, words)):
        value = found[2] or next(words, "none")
        if value.lower() == "none":
            return None
        if (found[1] or "").lower() == "command":
            return value
        before, _, last = value.rpartition(",")
        hops = [*(["-J", before] if before else []), "ssh://" + last.replace("ssh://", "", 1)]
        return "ssh -W '[%h]:%p' " + " ".join(map(shlex.quote, hops))
    return None


@contextlib.contextmanager
def dialer(command: str):
    """Yields a function that returns a socket to a host and port. The command's processes end with the block."""
    program = os.path.join(os.path.dirname(shutil.which("ssh")), "spare", "clusterops-proxy")
    started = []

    def dial(host: str, port: int) -> socket.socket:
        # The name may come from a host's kubeconfig, and the command puts it in a shell.
        if not re.fullmatch(r"\w[\w.:-]*|:[\w.:]+", host):
            raise ValueError("it is not a host's name")
        near, far = socket.socketpair()
        with far:
            environment = {**os.environ, "CLUSTEROPS_PROXY_COMMAND": command}
            streams = {"stdin": far, "stdout": far, "stderr": subprocess.DEVNULL}
            started.append(subprocess.Popen([program, host, str(port)], env=environment, **streams))
        near.settimeout(TIMEOUT_SECONDS)
        return near

    try:
        yield dial
    finally:
        for process in started:
            process.kill()
            process.wait()
