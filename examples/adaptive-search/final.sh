#!/bin/bash
# Runs once, after `farm close`: writes the answer, and every angle that was tried, to results.txt.
#SBATCH --time=0:15:00
set -euo pipefail
export LC_ALL=C

{
    echo "The longest throw is at $(<best.txt) degrees."
    echo "angle  metres"
    sort -nu RUN*/result.txt | awk '{ printf "%5.1f  %6.2f\n", $1, $2 }'
} >results.txt
cat results.txt
