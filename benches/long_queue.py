"""Keeps a queue of the given length moving, and prints the CPU time per job in ns."""

import resource
import sys
import time
from collections import deque

import gpudibs

JOBS = 50

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
pool = gpudibs.Pool()
queue = deque(pool.submit(gpus=8) for _ in range(int(sys.argv[1]) + 1))
began = time.process_time_ns()
for _ in range(JOBS):
    queue.popleft().release()
    queue[0].wait()
    queue.append(pool.submit(gpus=8))
print((time.process_time_ns() - began) // JOBS)
while queue:
    queue.pop().release()
