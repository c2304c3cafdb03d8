"""Time and peak memory of every feature, beside the peers, on one core of a Linux machine.

The peers come with `./run pip install -e ".[peers]"`.
"""

import os

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before any library counts the cores

if __name__ == "__main__":
    from speed_features import effects, graphs, scaling, startup
    from speed_graphs import bnlearn, flop
    from speed_networks import cevae, training
    from speed_r import bridge
    from studies import main

    main(__doc__, startup, effects, scaling, training, cevae, graphs, bnlearn, flop, bridge)
