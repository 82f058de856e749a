# A SLURM cluster: snakemake --workflow-profile slurm. docs/cluster.md is the guide.

# Name your partitions and your account here.
default-resources:
  # slurm_account: my_account
  # slurm_partition: cpu
  nodes: 1
  tasks_per_gpu: 0 # Leaves out --ntasks-per-gpu, which clashes with --cpus-per-task on some clusters.
# set-resources:
#   train: &on_gpu {slurm_partition: gpu}
#   extract_features: *on_gpu
#   measure_variance: *on_gpu

executor: slurm
jobs: 32
local-cores: 2 # For downloads and tables, which run on the login node.
set-threads: {check_images: 8, extract_features: 8, train: 4, measure_variance: 4, caption_images: 4, caption_gallery: 4}

retries: 3 # Each attempt resumes, with half as much memory and time again.
keep-going: true
latency-wait: 60
slurm-requeue: true

# The same as in profiles/default.
rerun-triggers: [mtime]
rerun-incomplete: true
