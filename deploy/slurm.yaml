# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("slurm", jobs=20).
jobqueue:
  slurm:
    name: dnest
    queue: null            # the partition; null takes the site's default
    account: null
    cores: 1               # small jobs start soonest
    memory: 4GB            # for the whole job
    walltime: "02:00:00"
    interface: null        # such as ib0, if nodes cannot reach the driver by its default address
    local-directory: /tmp  # each worker's copy of the data
    log-directory: dnest-logs
    job-script-prologue: []  # such as ["module load gcc"]
