"""Draw the picture in the README."""

from pathlib import Path

import pycausal_iv as civ

data = civ.simulate.draw("paper").data
ax = civ.estimate_effect(data, treatment="w", outcome="y").plot("candidates")
ax.figure.savefig(Path(__file__).parents[1] / "docs/candidates.png", dpi=110)
