"""A server on the loopback that wants a login:  login_server.py FOLDER [CERTIFICATE KEY]

It is web_server.py, but answers 401 unless Authorization ends in $SECRET, as it is or as Basic's
password. It prints its port, and then each request as JSON. These paths need no login:

    /headers?HOW    the request's target and headers, sent plainly, `split` into chunks of a byte,
                    or packed with `gzip` or `br`
    /archive        packed bytes that are said to be gzip, whatever was asked for
    /unsized?HOW    an answer that ends with the connection, whose TLS is `closed` or just cut
    /redirect?URL   a redirect
    /events         an event, and then another for each request for /next
    /socket         a WebSocket that greets with Authorization in two frames, and echoes a message
"""

import base64
import gzip
import hashlib
import json
import os
import sys
import threading

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
import web_server  # noqa: E402

NEXT = threading.Semaphore(0)
SOCKET_KEY = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Handler(web_server.Handler):
    def log_request(self, code="-", size="-"):
        pass

    def login(self):
        scheme, _, rest = self.headers.get("Authorization", "").rpartition(" ")
        return base64.b64decode(rest).decode().partition(":")[2] if scheme == "Basic" else rest

    def reply(self, status, fields, body=b""):
        self.send_response(status)
        for name, value in fields.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def send_headers(self, how, body):
        text = f"{self.path}\n{self.headers}{self.login()}\n{body}".encode()
        fields = {"X-Seen": self.headers.get("Authorization", "")}
        if how in ("gzip", "br"):
            text, fields["Content-Encoding"] = gzip.compress(text), how
        if how != "split":
            self.reply(200, fields | {"Content-Length": len(text)}, text)
            return
        self.reply(200, fields | {"Transfer-Encoding": "chunked"})
        for byte in text:
            self.send_chunk(bytes([byte]))
        self.send_chunk(b"")

    def send_events(self):
        self.reply(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.send_chunk(b"data: first\n\n")
        NEXT.acquire()
        self.send_chunk(f"data: {self.login()}\n\n".encode())
        self.send_chunk(b"")

    def serve_socket(self):
        proof = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + SOCKET_KEY).encode()).digest()
        fields = {"Upgrade": "websocket", "Connection": "Upgrade"}
        self.reply(101, fields | {"Sec-WebSocket-Accept": base64.b64encode(proof).decode()})
        login = self.login().encode()
        for flags, part in ((0x01, login[:20]), (0x89, b""), (0x80, login[20:])):
            self.wfile.write(bytes([flags, len(part)]) + part)
        size, mask = self.rfile.read(2)[1] & 0x7F, self.rfile.read(4)
        message = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
        self.wfile.write(bytes([0x81, size]) + message)
        self.close_connection = True

    def do_GET(self):
        seen = {"method": self.command, "path": self.path, "host": self.headers["Host"]}
        seen |= {"login": self.login(), "client": self.client_address[1]}
        seen["type"] = self.headers["Content-Type"]
        path, _, query = self.path.partition("?")
        seen["body"] = self.body().decode() if path == "/headers" else ""
        os.write(1, json.dumps(seen).encode() + b"\n")
        if path == "/headers":
            self.send_headers(query, seen["body"])
        elif path == "/archive":
            packed = gzip.compress(b"hello" + os.environ["SECRET"][:2].encode(), mtime=0)
            self.reply(200, {"Content-Encoding": "gzip", "Content-Length": len(packed)}, packed)
        elif path == "/unsized":
            self.reply(200, {"Connection": "close"}, b"hello")
            if query == "closed":
                self.connection.unwrap()
        elif path == "/redirect":
            self.reply(302, {"Location": query, "Content-Length": 0})
        elif path == "/events":
            self.send_events()
        elif path == "/next":
            NEXT.release()
            self.begin(0)
        elif path == "/socket":
            self.serve_socket()
        elif self.login() != os.environ["SECRET"]:
            self.body()
            self.reply(401, {"WWW-Authenticate": 'Basic realm="test"', "Content-Length": 0})
        else:
            super().do_GET()

    do_POST = do_PUT = do_DELETE = do_GET


web_server.serve(Handler, *sys.argv[1:])
