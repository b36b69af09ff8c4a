# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("pbs", jobs=20).
jobqueue:
  pbs:
    name: dnest
    queue: null
    account: null
    cores: 1
    memory: 4GB
    resource-spec: select=1:ncpus=1:mem=4GB  # PBS Pro; on Torque: nodes=1:ppn=1,mem=4gb
    walltime: "02:00:00"
    interface: null
    local-directory: $TMPDIR
    log-directory: dnest-logs
    job-script-prologue: []
