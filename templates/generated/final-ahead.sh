#!/bin/bash
{{ header }}
# Written by farm: runs final.sh, if the rounds before this job have made every case succeed.
{{ refresh }}
source {{ environment }} || exit
export SLURM_EXPORT_ENV=ALL
exec {{ binary }} -C {{ farm_dir }} finish
