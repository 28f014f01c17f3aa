"""free_ports.py COUNT: prints that many ports on which nothing listens.

They are below the range that the kernel hands out, so no outgoing connection takes one before its
server has started.
"""

import random
import socket
import sys
from itertools import islice

PORTS = range(20_000, 32_768)


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


print(*islice(filter(is_free, random.sample(PORTS, len(PORTS))), int(sys.argv[1])))
