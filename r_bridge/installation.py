"""Install R packages. This needs R, but not rpy2."""

import os
import subprocess
from collections.abc import Sequence

from r_bridge.errors import RError
from r_bridge.locations import SHIMS, rscript, search_path
from r_bridge.session import stop

STANDARD_ERROR = 2


def install(packages: Sequence[str], repositories: Sequence[str] = ()) -> None:
    """Install whichever packages are missing, by default from CRAN and Bioconductor.

    R's progress goes to standard error.
    """
    finished = subprocess.run(
        [rscript(), SHIMS / "setup.R", ",".join(packages), *repositories],
        stdin=subprocess.DEVNULL,
        stdout=STANDARD_ERROR,
        env={**os.environ, "PATH": search_path()},  # conda's compilers are there too
        check=False,
    )
    stop()  # a running R would not see a library that has just been created
    if finished.returncode:
        raise RError(
            "Some R packages could not be installed; R's messages above say why. The usual causes "
            "are no network and no compiler."
        )
