#!/bin/bash
# Runs once, when every case has succeeded: gathers their counts into results.txt.
#SBATCH --time=0:15:00
set -euo pipefail
export LC_ALL=C

sort -k1,1n -k2,2n RUN*/result.txt | awk '
    BEGIN { print "size     p  spanning  error" }
    {
        share = $4 / $3
        printf "%4d  %4.2f  %8.4f  %5.3f\n", $1, $2, share, sqrt(share * (1 - share) / $3)
    }' >results.txt
cat results.txt
