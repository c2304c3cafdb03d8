"""Does joining a 401(k) plan raise savings, in $1,000s? Real data, with no instrument named."""

import pycausal_iv as civ

data = civ.datasets.k401()
found = civ.estimate_effect(data, treatment="p401k", outcome="nettfa")
print(found.summary())

print(f"\nEvery method, given {', '.join(map(str, found.instruments))} as the instrument\n")
comparison = civ.compare(data, treatment="p401k", outcome="nettfa", instruments=found.instruments)
print(comparison)

print(f"\nThe report is at {found.to_html('401k-report.html', beside=comparison)}")
