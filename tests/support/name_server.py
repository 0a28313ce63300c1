"""A name server on 127.0.0.1 for a test's own network namespace:  name_server.py NAME...

Those names are 127.0.0.1, and no other exists. It prints each name that it is asked for.
"""

import socket
import sys

server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
print("ready", flush=True)
while True:
    query, client = server.recvfrom(512)
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode())
        at += 1 + query[at]
    name = ".".join(labels)
    print(name, flush=True)
    is_known = name in sys.argv[1:]
    count = int(is_known and query[at + 2] == 1)
    head = query[:2] + bytes([0x81, 0x80 if is_known else 0x83, 0, 1, 0, count, 0, 0, 0, 0])
    record = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1])
    server.sendto(head + query[12 : at + 5] + record * count, client)
