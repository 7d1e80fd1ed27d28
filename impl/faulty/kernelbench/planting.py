"""The switch of every solution in this folder. They are model-written; table.txt lists them."""

import os

from torch import nn


class Solution(nn.Module):
    """Right as it stands, and wrong in one way if `faulty` is set, as PLANTED=1 does."""

    faulty = os.environ.get("PLANTED") == "1"
