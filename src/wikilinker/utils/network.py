"""Listening sockets."""

import socket

from wikilinker.errors import WikilinkerError


def create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise WikilinkerError(f"Can't listen on {host}:{port} ({error.strerror}). Choose another --port.") from None
    # Connections inherit this. Without it, each response on a keep-alive connection waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
