#!/bin/bash
# Runs one case. It is called from the farm directory, as ./single_case.sh TABLE ROW.
# Without this file, farm runs each line in RUN<id>/ itself, and faster.

TABLE=$1
ROW=$2
LINE=$(sed -n "${ROW}p" "$TABLE")
ID=${LINE%% *}
COMM=${LINE#* }
FARM=$PWD
METAJOB_ID=${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}

# ---- Yours to change, down to the next such line. Leave the result in STATUS: 0 for success. ----

echo "Case $ID:"
mkdir -p "RUN$ID"
(cd "RUN$ID" && eval "$COMM")
STATUS=$?

# ---- The line that this appends is the case's result. ----

echo "$ID $STATUS" >>"$FARM/STATUSES/status.$METAJOB_ID"
