#!/bin/bash
{{ header }}
# Added by farm. To change this job, edit job_script.sh and submit again.
function farm_restore {
  source {{ environment }} || exit
  export FARM_DIR={{ farm_dir }} FARM_ROUND={{ round }} SLURM_EXPORT_ENV=ALL
}

# Slurm signals this process alone, so it becomes farm, which runs this script again below itself.
if [[ ${1-} != --supervised ]]; then
  {{ refresh | indent(2) }}
{% if is_ahead %}
  farm_restore
  {{ binary }} -C {{ farm_dir }} begin {{ round }} || exit $(($? != 3)) # 3: there is nothing to do
{% endif %}
  # This file tells the job from one that was cancelled in the queue.
  : >>{{ started_jobs }}/"${SLURM_ARRAY_TASK_ID-0}${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}"
{% if not is_ahead %}
  farm_restore
{% endif %}
  exec {{ binary }} supervise -- {{ bash }} "$0" --supervised
fi
shift

# No signal ends this shell, so the lines after `farm work` run.
trap 'export FARM_SIGNALLED=1; farm_trapped=1' TERM
trap 'farm_trapped=1' HUP INT USR1 USR2 ALRM XCPU
set +o posix # which would refuse the name task.run
farm_restore # again, since a login shell has just read its profile
{% if binary_dir %}
export PATH=${PATH:+$PATH:}{{ binary_dir }} # for `exec farm work` and `srun farm work`
{% endif %}

# Runs a command. Being cut short by TERM is no failure, so `set -e` spares the later lines.
function farm_outlive {
  local status=0
  "$@" || status=$?
  [[ -n ${FARM_SIGNALLED-} ]] || return "$status"
}

# A function, so that no `module load` can shadow it.
function farm {
  if [[ " $* " == *" work "* ]]; then
    [[ -z ${FARM_SIGNALLED-} ]] || return 0
    # A subshell, as in `farm work &`, does not inherit the trap above.
    if ((BASH_SUBSHELL)) || [[ -z $(trap -p TERM) ]]; then
      trap 'export FARM_SIGNALLED=1' TERM
    fi
    farm_outlive {{ binary }} "$@"
  else
    {{ binary }} "$@"
  fi
}
function task.run { farm work; } # META-Farm's ignores its arguments too
{% if not calls_worker %}
export -f farm farm_outlive task.run
{% endif %}

# Any trap makes bash's own `wait` return early. This one goes on after farm's traps.
function farm_wait {
  local status farm_trapped=1
  while ((farm_trapped)); do
    status=0 farm_trapped=0
    builtin wait "$@" || status=$?
    ((status > 128)) || break
  done
  return "$status"
}
# shellcheck disable=SC2120
function wait { farm_outlive farm_wait "$@"; }

# The rest is from job_script.sh.
{{ body -}}
