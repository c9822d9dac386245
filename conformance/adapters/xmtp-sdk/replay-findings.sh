#!/usr/bin/env bash
# Plays each trace of "Replays on the SDK" in spec/findings.md, and checks the result that it gives.
#
# Usage: replay-findings.sh LOCKSTEP [WORDS]. With WORDS, only the rows that contain them are played.
set -euo pipefail

lockstep=${1:?give the path of the lockstep command}
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sed -n '/^## Replays on the SDK/,/^## Results/p' "$here/../../../spec/findings.md" |
  grep -F -- '--design' | grep -F -- "${2:-}" >"$work/rows"

status=0
while IFS='|' read -r _ _ trace result _ <&3; do
  case $result in
    ' Seen'*) expected=1 ;;
    ' Not seen'*) expected=0 ;;
    *) expected=3 ;;
  esac
  read -ra arguments <<<"${trace//\`/}"
  rm -f "$work/trace.itf.json"
  "$lockstep" check "${arguments[@]}" --trace-out "$work/trace.itf.json" >/dev/null 2>&1 || true

  actual=0
  "$lockstep" replay "$work/trace.itf.json" --client "npm start --prefix '$here'" \
    >"$work/output" 2>&1 || actual=$?
  if [ "$actual" = "$expected" ]; then
    echo "ok: ${arguments[*]}"
  else
    echo "FAILED, with exit code $actual and not $expected: ${arguments[*]}"
    cat "$work/output"
    status=1
  fi
done 3<"$work/rows"
exit $status
