# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("lsf", jobs=20).
jobqueue:
  lsf:
    name: dnest
    queue: null
    project: null
    cores: 1
    memory: null           # for the whole job, such as 8GB; null leaves it to the plan
    lsf-units: mb          # LSF_UNIT_FOR_LIMITS in the site's lsf.conf
    use-stdin: true
    walltime: "02:00"      # hours and minutes
    interface: null
    local-directory: /tmp
    log-directory: dnest-logs
    job-script-prologue: []
