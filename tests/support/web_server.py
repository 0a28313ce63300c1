"""A web server on the loopback:  web_server.py FOLDER [CERTIFICATE KEY]

It listens on $PORT or any, prints that, and then a line for each request.

    /bytes/N    N bytes that look like an archive's
    /echo       the request's body
    /git/...    the repositories in FOLDER, by git's smart protocol
    otherwise   the files in FOLDER
"""

import http.server
import os
import ssl
import subprocess
import sys

BLOCK = memoryview(os.urandom(1 << 20))


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_request(self, code="-", size="-"):
        sys.stdout.write(f"{self.command} {self.headers['Host']} {self.path}\n")
        sys.stdout.flush()

    def begin(self, length, fields=()):
        self.send_response(200)
        for name, value in (*fields, ("Content-Length", length)):
            self.send_header(name, value)
        self.end_headers()

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16)))
            self.rfile.readline()
        return b"".join(chunks)

    def send_noise(self, count):
        self.begin(count)
        for sent in range(0, count, len(BLOCK)):
            self.wfile.write(BLOCK[: count - sent])

    def send_git(self):
        path, _, query = self.path.removeprefix("/git").partition("?")
        variables = {
            "GIT_PROJECT_ROOT": os.getcwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=self.body(), env=os.environ | variables
        )
        head, _, body = output.partition(b"\r\n\r\n")
        self.begin(len(body), [line.split(": ", 1) for line in head.decode().splitlines()])
        self.wfile.write(body)

    def do_GET(self):
        if self.path.startswith("/bytes/"):
            self.send_noise(int(self.path.removeprefix("/bytes/")))
        elif self.path.startswith("/git/"):
            self.send_git()
        elif self.path == "/echo":
            body = self.body()
            self.begin(len(body))
            self.wfile.write(body)
        else:
            super().do_GET()

    do_POST = do_GET


def serve(handler, folder, *identity):
    os.chdir(folder)
    http.server.ThreadingHTTPServer.request_queue_size = 128
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 0))), handler)
    if identity:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*identity)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Handler, *sys.argv[1:])
