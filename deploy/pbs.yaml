# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("pbs", jobs=20).
jobqueue:
  pbs:
    name: dnest
    queue: null
    account: null
    cores: 1
    memory: null           # for the whole job, such as 8GB; null leaves it to the plan
    resource-spec: select=1  # PBS Pro; on Torque: nodes=1. Cores and memory are added
    walltime: "02:00:00"
    interface: null
    local-directory: $TMPDIR
    log-directory: dnest-logs
    job-script-prologue: []
