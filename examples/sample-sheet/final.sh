#!/bin/bash
# Runs once, when every case has succeeded: gathers their counts into results.txt.
#SBATCH --time=0:15:00

sort RUN*/result.txt >results.txt
