# start ID NAME SCRIPT runs a script as a unit. kubeadm dies at its next line of output when its connection is lost.
if [ "$(text "$job/id")" != "$1" ]; then
  if systemctl is-active --quiet hop-job.service; then fail "it is still at work on $(text "$job/name")"; fi
  rm -rf "$job"
  mkdir -p "$home"
  mkdir -m 700 "$job"
  echo "$2" >"$job/name"
  printf '%s\n' "$3" >"$job/script"
  systemd-run --quiet --collect --unit=hop-job --description="hop: $2" \
    sh -c 'sh "$0/script" </dev/null >"$0/log" 2>&1; echo $? >"$0/status"' "$job"
  echo "$1" >"$job/id"
fi
job_state
