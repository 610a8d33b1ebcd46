#!/bin/bash
{{ header }}
{% if is_ahead %}
# Written by farm: runs final.sh, if the rounds before this job have made every case succeed.
{% else %}
# Written by farm: runs its copy of final.sh, and records how that ended.
{% endif %}
{{ refresh }}
source {{ environment }} || exit
export SLURM_EXPORT_ENV=ALL
exec {{ binary }} -C {{ farm_dir }} {{ "finish" if is_ahead else "final " ~ round }}
