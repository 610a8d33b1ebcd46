#!/bin/bash
# What each job of the farm asks of Slurm. Start the jobs with "farm submit N", not with sbatch.
# A line that starts with "##" is switched off.
#SBATCH --time={{ time }}
#{{ "" if account else "#" }}SBATCH --account={{ account or "NAME" }}
#{{ ("SBATCH --mem-per-cpu=" ~ memory if memory else "#SBATCH --mem-per-cpu=1G") if takes_memory_requests else " Jobs here get their share of a node's memory, and must not ask for any." }}
{%- if needs_gpu %}
#SBATCH --nodes=1
#SBATCH --gpus-per-node=1
{%- endif %}

# Load modules and set up the cases' environment here.

farm work
