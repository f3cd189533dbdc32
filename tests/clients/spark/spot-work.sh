#!/bin/bash
set -euo pipefail
expect() { [[ $2 == "$3" ]] || { echo "$1: got '$2', expected '$3'"; exit 1; }; }

job=$(sbatch --parsable --wait spot-job.sh)
expect "workers of the map stage" "$(<mapped)" "spota1 spotb1"
expect result "$(<result)" "3999900000 3999940000 3999980000 4000020000 4000060000"
expect "workers that mapped again" "$(<remapped)" spotb1
expect attempts "$(sacct -XDnP -j "$job" -o State,NodeList)" "COMPLETED|small1,spota1,spotb1"
