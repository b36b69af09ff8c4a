#!/usr/bin/env bash
# Runs a study's driver as a Slurm job, so that it outlives the login session:
#
#     sbatch deploy/driver.sbatch python study.py
#
# The study must pass store= to run(). Shortly before its walltime the job requeues itself, and
# the next run resumes from the store. So does a run after preemption or a node's failure.
#
#SBATCH --job-name=dnest-driver
#SBATCH --time=24:00:00
#SBATCH --cpus-per-task=1
#SBATCH --mem=8G
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

# The workers' jobs would inherit these, and with them the driver's own request.
unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU SLURM_CPUS_PER_TASK

"$@" &
driver=$!

requeue() {
  kill -TERM "$driver"  # which cancels its workers' jobs and releases the store
  wait "$driver"
  scontrol requeue "$SLURM_JOB_ID"
}
trap requeue USR1
wait "$driver"
