#!/usr/bin/env python3
"""Stands in for the proxy options of nc and ncat in a ProxyCommand, since an installer's image seldom has either."""

import argparse
import base64
import os
import socket
import struct
import sys
import threading
from urllib.parse import urlsplit


class Refused(Exception):
    pass


def take(link, count):
    """Reads no further than asked, since the server's greeting follows the proxy's answer."""
    data = link.recv(count, socket.MSG_WAITALL)
    if len(data) < count:
        raise Refused("it hung up")
    return data


def counted(text):
    return bytes([len(text.encode())]) + text.encode()


def packed(family, host):
    try:
        return socket.inet_pton(family, host)
    except OSError:
        return None


def by_connect(link, host, port, login):
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    header = f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}\r\n" if login else ""
    link.sendall(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{header}\r\n".encode())
    answer = b""
    while not answer.endswith((b"\r\n\r\n", b"\n\n")) and len(answer) < 16384:
        answer += take(link, 1)
    if answer[9:10] != b"2":
        raise Refused(f"it answered {answer[9:12].decode(errors='replace')}")


def by_socks5(link, host, port, login):
    link.sendall(b"\5\2\0\2" if login else b"\5\1\0")
    method = take(link, 2)[1]
    if method == 2 and login:
        user, _, password = login.partition(":")
        link.sendall(b"\1" + counted(user) + counted(password))
        if take(link, 2)[1] != 0:
            raise Refused("it refused the login")
    elif method != 0:
        raise Refused("it wants a login")
    four, six = packed(socket.AF_INET, host), packed(socket.AF_INET6, host)
    address = b"\1" + four if four else b"\4" + six if six else b"\3" + counted(host)
    link.sendall(b"\5\1\0" + address + struct.pack("!H", port))
    _, status, _, kind = take(link, 4)
    if status != 0:
        raise Refused(f"it answered with the SOCKS error {status}")
    take(link, ({1: 4, 4: 16}.get(kind) or take(link, 1)[0]) + 2)


def by_socks4(link, host, port, login):
    try:
        address, name = socket.inet_aton(socket.gethostbyname(host)), b""
    except OSError:
        address, name = b"\0\0\0\1", host.encode() + b"\0"
    link.sendall(b"\4\1" + struct.pack("!H", port) + address + login.partition(":")[0].encode() + b"\0" + name)
    status = take(link, 8)[1]
    if status != 90:
        raise Refused(f"it answered with the SOCKS error {status}")


WAYS = {"connect": by_connect, "http": by_connect, "5": by_socks5, "socks5": by_socks5, "4": by_socks4, "socks4": by_socks4}


def send_input(link):
    try:
        for chunk in iter(lambda: os.read(0, 65536), b""):
            link.sendall(chunk)
        # ssh has ended, and a proxy may not pass a half-closed connection on.
        link.shutdown(socket.SHUT_RDWR)
    except OSError:
        pass


def main():
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in (["-x"], ["-X"], ["--proxy"], ["--proxy-type"], ["--proxy-auth"], ["--proxy-dns"], ["-w", "--wait"], ["-q"]):
        parser.add_argument(*names)
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    given = parser.parse_known_args()[0]
    way = WAYS.get(((given.X or "5") if given.x else (given.proxy_type or "http")).lower())
    address = given.x or given.proxy
    if not address or not way:
        sys.exit("clusterops: The image has no nc or ncat, and ours only goes through an HTTP or SOCKS proxy.")
    try:
        proxy = urlsplit(f"//{address}")
        link = socket.create_connection((proxy.hostname, proxy.port or (3128 if way is by_connect else 1080)))
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        way(link, given.host, given.port, given.proxy_auth or os.environ.get("NCAT_PROXY_AUTH", ""))
        threading.Thread(target=send_input, args=[link], daemon=True).start()
        for chunk in iter(lambda: link.recv(65536), b""):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    except (Refused, OSError, ValueError) as error:
        sys.exit(f"clusterops: The proxy {address} does not lead to {given.host}:{given.port}: {error}.")


main()
