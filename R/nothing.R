# Do nothing. The reply still says whether packages load, and which versions they are.

run <- function() list()
