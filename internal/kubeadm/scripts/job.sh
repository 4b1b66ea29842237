# job look|wait says how the job stands. With wait, it first gives the job two seconds to end.
if [ "$1" = wait ]; then
  for _ in 1 2 3 4 5 6 7 8 9 10; do if [ ! -s "$job/status" ]; then sleep 0.2; fi; done
fi
job_state
