#!/bin/bash
set -euo pipefail
# Jobs in several states, for the examples in the document to find.
sbatch --wait --wrap 'srun echo done'
sbatch --partition gpu --gpus 1 --time 30 --wrap 'sleep 1000'
sbatch --array 1-9%1 --exclusive --time 30 --output /dev/null --wrap 'sleep 1000'
scancel "$(sbatch --parsable --hold --wrap true)"

curl -fsS -H "Authorization: Bearer $(rota token --scope metrics)" "$ROTA_URL/metrics" >metrics.txt
grep -q '^rota_job_wait_seconds_bucket' metrics.txt
promtool check metrics <metrics.txt

try() { schemathesis run "$ROTA_URL/api/v1/openapi.json" --header "Authorization: Bearer $1" "${@:2}"; }
# Only an admin gets past the first check of a drain.
try "$ADMIN_TOKEN" --include-path-regex '/nodes/' "$@"
# No node is to run the scripts that it makes up.
curl -fsS -H "Authorization: Bearer $ADMIN_TOKEN" "$ROTA_URL/api/v1/nodes" | jq -r '.nodes[].name' |
  xargs -I NAME curl -fsS -H "Authorization: Bearer $ADMIN_TOKEN" --json '{"reason": "fuzzing"}' "$ROTA_URL/api/v1/nodes/NAME/drain"
try "$(rota token)" "$@"
