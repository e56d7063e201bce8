"""A TCP relay in front of a server, which counts what passes and can break connections."""

import socket
import threading
from contextlib import suppress


class Relay:
    """The nth connection is cut after `cuts[n]` bytes of replies. A context manager."""

    def __init__(self, server, cuts=()):
        self.connections, self.requests, self.reply_bytes = 0, 0, 0
        self.on_cut = lambda: None
        self._port, self._cuts = server.port, list(cuts)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.socket()
                server.connect(("127.0.0.1", self._port))
                self.connections += 1
                limit = self._cuts.pop(0) if self._cuts else float("inf")
                threading.Thread(target=self._ask, args=(client, server), daemon=True).start()
                threading.Thread(
                    target=self._answer, args=(server, client, limit), daemon=True
                ).start()

    def _ask(self, client, server):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                self.requests += data.count(b" HTTP/1.1\r\n")
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _answer(self, server, client, left):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with server, client, suppress(OSError):
            while left and (data := server.recv(min(1 << 20, left))):
                left -= len(data)
                self.reply_bytes += len(data)
                client.sendall(data)
            if not left:
                self.on_cut()
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
