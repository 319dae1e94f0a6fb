# Hosted runners all have one RUNNER_TEMP, and act makes a new path for each job. As BASH_ENV,
# this starts a step again, with its job's folder mounted at the path that all jobs share.
if [[ $RUNNER_TEMP != "$SHARED_TEMP" ]]; then
  export OWN_TEMP=$RUNNER_TEMP RUNNER_TEMP=$SHARED_TEMP
  exec unshare --mount bash -ec \
    'mount --bind "$OWN_TEMP" "$RUNNER_TEMP"; exec bash -eo pipefail "$0"' "$0"
fi
