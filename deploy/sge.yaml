# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("sge", jobs=20).
jobqueue:
  sge:
    name: dnest
    queue: null
    project: null
    cores: 1               # more adds "-pe smp N", unless job-extra-directives has another -pe
    memory: null           # for the whole job, such as 8GB; null leaves it to the plan
    resource-spec: null    # memory is asked for as mem_free; or name another, as in h_vmem=4G
    walltime: "02:00:00"
    interface: null
    local-directory: $TMPDIR
    log-directory: dnest-logs
    job-script-prologue: []
