#!/bin/bash
# What the follow-up job of -auto and final.sh asks of Slurm. Only the #SBATCH lines are read.
#SBATCH -t {{ time }}
#SBATCH -A {{ account }}

autojob.run
