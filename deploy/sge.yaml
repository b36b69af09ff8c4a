# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("sge", jobs=20).
jobqueue:
  sge:
    name: dnest
    queue: null
    project: null
    cores: 1               # more needs a parallel environment: job-extra-directives: ["-pe smp 4"]
    memory: 4GB            # tells Dask; the queue is told by resource-spec
    resource-spec: m_mem_free=4G  # some sites call it h_vmem or mem_free
    walltime: "02:00:00"
    interface: null
    local-directory: $TMPDIR
    log-directory: dnest-logs
    job-script-prologue: []
