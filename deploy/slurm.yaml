# Copy to ~/.config/dask/, adjust, and use with dnest.cluster("slurm", jobs=20).
jobqueue:
  slurm:
    name: dnest
    queue: null            # the partition; null takes the site's default
    account: null
    cores: 1               # small jobs start soonest
    memory: null           # for the whole job, such as 8GB; null leaves it to the plan
    walltime: "02:00:00"   # in quotes
    interface: null        # such as ib0, if nodes cannot reach the driver by its default address
    local-directory: /tmp  # scratch space on the nodes
    log-directory: dnest-logs
    job-script-prologue: []  # such as ["module load gcc"]
