#!/bin/bash
# What each job of the farm asks of Slurm. Start the jobs with "farm submit N", not with sbatch.
# A line that starts with "##" is switched off.
#SBATCH --time={{ time }}
#{{ "" if account else "#" }}SBATCH --account={{ account or "NAME" }}
#{{ ("SBATCH --mem-per-cpu=" ~ memory if memory else "#SBATCH --mem-per-cpu=1G") if takes_memory_requests else " Jobs here get all of a node's memory." }}

# Load modules and set up the cases' environment here.

farm work
