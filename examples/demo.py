"""Does joining a 401(k) plan raise savings? Real data, with no instrument named."""

import pandas as pd

import pycausal_iv as civ

data = civ.datasets.k401()
effects = {
    method: civ.estimate_effect(data, treatment="p401k", outcome="nettfa", method=method)
    for method in ("search", "divvae", "ols")
}
print(effects["search"].summary())
print("\nNet financial assets gained by joining, in $1,000s\n")
table = pd.concat(effect.tidy() for effect in effects.values())
columns = ["method", "estimate", "std_error", "confidence_set", "status", "instruments"]
print(table[columns].round(2).to_string(index=False))
