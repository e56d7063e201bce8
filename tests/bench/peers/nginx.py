"""A private nginx, tuned for static files."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.bench.inputs import scratch
from tests.bench.report import require
from tests.support.server import wait_until

LOOPBACK_PACKET = 65_000
CONFIG = """
daemon off;
{user}
worker_processes auto;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    sendfile {sendfile};
    tcp_nopush {nopush};
    output_buffers 1 512k;
    keepalive_requests 1000000000;
    keepalive_timeout 600;
    open_file_cache max=1000;
    default_type application/octet-stream;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} reuseport;
        root "{root}";
    }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def nginx(root, sendfile, reply_bytes):
    """Serves a folder, tuned for replies of about that size, and yields the port."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    require(program, "nginx is not installed")
    port = free_port()
    # Started by root, its workers would become a user who may not be able to read the files.
    user = "user root;" if os.geteuid() == 0 else ""
    # tcp_nopush saves a small reply a packet, but can leave a larger one waiting 40 ms for an ACK.
    nopush = sendfile and reply_bytes < LOOPBACK_PACKET
    switches = {"sendfile": "on" if sendfile else "off", "nopush": "on" if nopush else "off"}
    config = CONFIG.format(user=user, port=port, root=root, **switches)
    with scratch() as folder:
        (folder / "nginx.conf").write_text(config)
        process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        try:
            # It writes this file once it listens.
            wait_until(lambda: (folder / "nginx.pid").exists() or process.poll(), "nginx")
            require(process.poll() is None, "nginx did not start")
            yield port
        finally:
            process.terminate()
            process.wait()
