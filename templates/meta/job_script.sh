#!/bin/bash
# What each job of the farm asks of Slurm. Start the jobs with submit.run, not with sbatch.
#SBATCH -t {{ time }}
#SBATCH -A {{ account }}
#{{ "#SBATCH --mem-per-cpu=1G" if takes_memory_requests else " Jobs here get all of a node's memory." }}

# Load modules and set up the cases' environment here.

task.run
