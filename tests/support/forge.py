"""Serves the current folder by SCHEME to whoever has the token that stdin gives.

Below /git are repositories, below /api is a little of GitHub, and the rest is files. It prints its
port, and then each request that had the token.
"""

import base64
import http.server
import os
import ssl
import subprocess
import sys

SCHEME, TOKEN = sys.argv[1], input()
BASIC = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def run_git(self, body):
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": os.getcwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        backend = ["git", "http-backend"]
        said = subprocess.run(backend, input=body, env=os.environ | variables, capture_output=True)
        head, _, content = said.stdout.partition(b"\r\n\r\n")
        self.reply(200, [line.split(": ", 1) for line in head.decode().splitlines()], content)

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] not in (BASIC, TOKEN, f"Bearer {TOKEN}", f"token {TOKEN}"):
            return self.reply(401, [("WWW-Authenticate", 'Basic realm="forge"')], b"")
        print(self.command, self.path, flush=True)
        if self.path.startswith("/git/"):
            return self.run_git(body)
        if self.command != "GET" or self.path.startswith("/api/"):
            return self.reply(200, [("Content-Type", "application/json")], b'{"login":"me"}')
        return super().do_GET()

    do_GET = do_POST = do_PUT = serve


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if SCHEME == "https":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("../forge.pem", "../forge.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
