#!/bin/bash
# Runs $farm_predicate, and writes 0 for true or 1 for false to the pipe $FARM_ANSWER.
# If the predicate is mistaken, this fails instead. Many mistakes exit 1, so stderr has a say.
# shellcheck disable=SC2154
for farm_file in "${farm_inputs[@]}"; do
    if [[ ! -e $farm_file ]]; then
        echo "farm: the predicate's input $farm_file is gone; resubmit to make it again" >&2
        exit 2
    fi
done

{ said=$(eval "$farm_predicate" 2>&1 >&4 4>&-); } 4>&1
code=$?
[[ -z $said ]] || printf '%s\n' "$said" >&2

# What common tools and interpreters print when they cannot do as they were asked.
farm_errors="No such file or directory|Permission denied|Is a directory|--help' for more information"
farm_errors+='|[Ss]yntax ?[Ee]rror|^Traceback|No module named|^Execution halted|^sed: -e |^grep: '

is_mistaken=$((code == 2 || code >= 126 || (code > 2 && ${#said} > 0)))
while IFS= read -r line; do
    case $line in
    *warning:*) ;;
    "$0: "* | *": command not found") is_mistaken=1 ;;
    *) ((code > 0)) && [[ $line =~ $farm_errors ]] && is_mistaken=1 ;;
    esac
done <<<"$said"

if ((is_mistaken)); then
    echo "farm: the predicate gave no answer; it must exit 0 or 1, and print no error" >&2
    exit $((code > 2 ? code : 2))
fi
echo $((code > 0)) >&"$FARM_ANSWER"
