import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from lab import Lab


@pytest.fixture
def lab() -> Iterator[Lab]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("these tests must have only loopback; run `make test-recipes`")
    # Ray's sockets do not fit under pytest's long paths.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        lab = Lab(Path(root))
        yield lab
        lab.close()
