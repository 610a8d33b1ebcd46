# The farm's settings, in META-Farm's form. farm reads this file without running it,
# so keep to plain values. A farm.toml beside it has more settings, and wins.

# 1 makes each job a whole node, with a case running in each of NWHOLE cores.
WHOLE_NODE={{ 1 if settings.whole_node else 0 }}
NWHOLE={{ settings.cores_per_node or 40 }}

# The most jobs in one round.
NJOBS_MAX={{ settings.max_jobs or 998 }}

# The shortest and the longest time limit to accept, in seconds.
RUNTIME_MIN=30
RUNTIME_MAX=3000000

export WHOLE_NODE NWHOLE
