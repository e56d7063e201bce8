"""A client for slabd: pieces of model weights and simulation frames, as arrays.

>>> server = slabd.connect("http://lab:8420")
>>> server.model("org/net")["w"][10:20]
>>> server.frames(where="forces")[7]
"""

from .errors import Error
from .frames import Frames, collate
from .models import Model, Tensor
from .sampler import AtomBudgetSampler
from .server import Server, connect

__all__ = [
    "AtomBudgetSampler",
    "Error",
    "Frames",
    "Model",
    "Server",
    "Tensor",
    "collate",
    "connect",
]
