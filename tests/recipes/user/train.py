"""A rank of torchrun, which meets the others before it trains."""

import os

import torch
import torch.distributed as dist
from model import train

dist.init_process_group("gloo")
ranks = torch.ones(1)
dist.all_reduce(ranks)
port = int(os.environ["MASTER_PORT"])
train(0.1, gpu=int(os.environ["LOCAL_RANK"]), port=port, ranks=int(ranks))
dist.destroy_process_group()
