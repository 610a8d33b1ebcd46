{{ shebang }}
{{ header }}
# Added by farm. To change this job, edit job_script.sh and submit again.
set +o posix # which would refuse the name task.run
{{ refresh }}
{% if is_ahead %}
source {{ environment }} || exit
{{ binary }} -C {{ farm_dir }} begin {{ round }} || exit $(($? != 3)) # 3: there is nothing to do
{% endif %}
: >>{{ started_jobs }}/"${SLURM_ARRAY_TASK_ID-0}" # tells this job from one cancelled in the queue
source {{ environment }} || exit
export FARM_DIR={{ farm_dir }} FARM_ROUND={{ round }} SLURM_EXPORT_ENV=ALL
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
    # A subshell, as in `farm work &`, does not inherit the trap below.
    if ((BASH_SUBSHELL)) || [[ -z $(trap -p TERM) ]]; then
      trap 'export FARM_SIGNALLED=1' TERM
    fi
    farm_outlive {{ binary }} "$@"
  else
    {{ binary }} "$@"
  fi
}
function task.run { farm work "$@"; }
# shellcheck disable=SC2120
function wait { farm_outlive builtin wait "$@"; }
{% if not calls_worker %}
export -f farm farm_outlive task.run
{% endif %}

# Once this shell is gone, Slurm kills the worker before it can record anything.
function farm_on_term {
  export FARM_SIGNALLED=1
  {{ binary }} signalled || true
  until builtin wait; do :; done
}
trap farm_on_term TERM

# The rest is from job_script.sh.
{{ body -}}
