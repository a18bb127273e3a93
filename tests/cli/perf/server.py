"""A debuginfod server for the working directory, on loopback. It prints its port.

While there is a file `stall`, it makes the file `stalled` and does not answer.
"""

import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if Path("stall").exists():
            Path("stalled").touch()
        while Path("stall").exists():
            time.sleep(0.05)
        super().do_GET()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
