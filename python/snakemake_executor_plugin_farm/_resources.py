"""Turns the resources of a Snakemake job into a request."""

import inspect
import re
from typing import Any

from slurm_farm._request import Request

# A part of the formula for the memory that Snakemake assumes where nobody has given any.
IMPLICIT_MEMORY = "max(2*input.size_mb,1000)"
MB_PER_MIB = 1.048576


def request_of(job: Any) -> Request:
    # A group's runtime counts only the members that have one, and would cut the others off.
    is_timed = all(_amount(it, "runtime") for it in _members(job))
    minutes = _amount(job, "runtime") if is_timed else None
    return Request(
        cpus=max(job.threads, 1),
        ranks=_amount(job, "tasks"),
        mem=_group_memory(job) if job.is_group() else _memory(job),
        gpus=_gpus(job),
        time=None if minutes is None else f"{minutes}m",
    )


def _members(job: Any) -> list[Any]:
    return list(job.jobs) if job.is_group() else [job]


def _amount(job: Any, name: str, times: float = 1) -> int | None:
    """Snakemake writes `<TBD>` for what it cannot work out before a rule's input exists."""
    value = job.resources.get(name)
    return None if value in (None, "<TBD>") else round(int(value) * times) or None


def _stated_names(job: Any, *names: str) -> list[str]:
    """Returns those of a resource's names that the user has set. A rule's own hide the defaults."""
    stated = [
        (name, _is_default(it.rule, name))
        for name in names
        for it in _members(job)
        if name in it.rule.resources
        and job.resources.get(name) is not None
        and not _is_implicit(it.rule.resources[name])
    ]
    return [name for name, is_default in stated if not is_default] or [name for name, _ in stated]


def _is_default(rule: Any, name: str) -> bool:
    settings = rule.workflow.resource_settings
    if hasattr(settings, "_parsed_default_resources"):
        defaults = settings._parsed_default_resources
    else:  # Earlier releases of Snakemake 9.
        defaults = getattr(settings.default_resources, "parsed", {})
    return name in defaults and bool(defaults[name] == rule.resources[name])


def _is_implicit(resource: Any) -> bool:
    """Snakemake keeps no note of where a resource is from, except the formula in its function."""
    function = inspect.unwrap(getattr(resource, "_evaluator", resource))
    values = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
    return any(IMPLICIT_MEMORY in it.replace(" ", "") for it in values.values() if type(it) is str)


def _memory(job: Any) -> int | None:
    # Only later releases of Snakemake 9 turn a rule's `mem` and `mem_mib` into its `mem_mb`.
    names = _stated_names(job, "mem", "mem_mb", "mem_mib", "mem_mb_per_cpu")
    return next(filter(None, (_megabytes(job, name) for name in names)), None)


def _megabytes(job: Any, name: str) -> int | None:
    if name == "mem_mb_per_cpu":
        return _amount(job, name, times=max(job.threads, 1) * (_amount(job, "tasks") or 1))
    if name == "mem_mib":
        return _amount(job, name, times=MB_PER_MIB)
    if name == "mem" and isinstance(job.resources.get(name), str):
        name = "mem_mb"  # Snakemake has read the unit.
    return _amount(job, name)


def _group_memory(group: Any) -> int | None:
    """Returns the most that the members of one step of the group need together."""
    stated = {it: _memory(it) or 0 for it in group.jobs}
    most = max(sum(stated[it] for it in step) for step in group.toposorted)
    # The group's own figure also allows for `--cores`, but knows only of `mem_mb`.
    if all(amount <= (_amount(it, "mem_mb") or 0) for it, amount in stated.items()):
        most = min(most, _amount(group, "mem_mb") or most)
    return most or None


def _gpus(job: Any) -> float | None:
    for name in _stated_names(job, "gpu", "gpus", "nvidia_gpu", "gres"):
        value = job.resources.get(name)
        if gpus := gpus_in_gres(str(value)) if name == "gres" else float(value or 0):
            return gpus
    return None


def gpus_in_gres(gres: str) -> int:
    """Each item is `gpu[:model][:count]`. A model may be a number, if a count follows."""
    items = re.findall(r"\bgpu\b[^,'\"]*", gres)
    lasts = [item.rpartition(":")[2].strip() for item in items]
    return sum(int(last) if last.isdecimal() else 1 for last in lasts)
