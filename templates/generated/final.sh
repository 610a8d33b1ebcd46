#!/bin/bash
{{ header }}
# Written by farm: runs its copy of final.sh, and records how that ended.
trap : TERM
{{ refresh }}
source {{ environment }} &&
  export FARM_DIR={{ farm_dir }} SLURM_EXPORT_ENV=ALL &&
  {{ frozen_copy }}
set -- "$?"
echo "$1" >{{ exit_file }}
exit "$1"
