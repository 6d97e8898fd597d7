"""Connecting a cluster on one machine so that no other user can reach it.

The server unpickles what it is sent, and a port on the loopback address is open to every user of the machine. Under
DMLC_LOCAL each node listens on the Unix socket /tmp/PORT instead (ps-lite's src/zmq_van.h), and takes that number from
the variable PORT (src/van.cc).
"""

from __future__ import annotations

import contextlib
import os
import random
from pathlib import Path
from typing import Iterator

NUMBERS = range(10**8, 2**31)  # ps-lite holds one in 32 bits, and replaces whatever file has that name


@contextlib.contextmanager
def private_sockets(workers: int) -> Iterator[list[dict[str, str]]]:
    """Give the variables of the scheduler, the server and each worker, which must all connect within the block.
    Only their owner can open the sockets until then, and nobody afterwards."""
    roles = ["scheduler", "server", *["worker"] * workers]
    ports = [str(number) for number in random.SystemRandom().sample(NUMBERS, len(roles))]
    shared = {
        "DMLC_LOCAL": "1",
        "DMLC_PS_ROOT_URI": "127.0.0.1",
        "DMLC_PS_ROOT_PORT": ports[0],
        "DMLC_NODE_HOST": "127.0.0.1",
        "DMLC_NUM_SERVER": "1",
        "DMLC_NUM_WORKER": str(workers),
    }
    files, mask = [Path("/tmp", port) for port in ports], os.umask(0o077)
    try:
        yield [{**shared, "DMLC_ROLE": role, "PORT": port} for role, port in zip(roles, ports)]
        if not all(file.is_socket() for file in files):
            raise RuntimeError("this MXNet does not keep its parameter server on Unix sockets")
    finally:
        os.umask(mask)
        for file in files:
            file.unlink(missing_ok=True)
