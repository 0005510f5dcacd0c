# A CPU head and up to eight GPU workers on AWS. Fill in the image and the security group, then
# run `ray up cluster.yaml` from this folder. docs/reference/cluster.md has every step.
cluster_name: perbite
max_workers: 8
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2 # Hunyuan3D's licence excludes the EU, the UK and South Korea.
  cache_stopped_nodes: false # A stopped node's disk is still billed.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # It runs the driver and holds the results, and no stage competes.
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image ami-REPLACE_ME # Ubuntu 24.04 with the NVIDIA driver.
      # Without a group of your own, Ray makes one that opens SSH to the world.
      SecurityGroupIds: &groups [sg-REPLACE_ME]
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 1000, VolumeType: gp3, Encrypted: true }
  gpu:
    min_workers: 0
    max_workers: 8
    resources: { CPU: 8, GPU: 1, gpu_memory_gb: 22 } # What is usable of an L4's 24 GB.
    node_config:
      InstanceType: g6.2xlarge
      ImageId: *image
      SecurityGroupIds: *groups
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 150, VolumeType: gp3, Encrypted: true }
      # A lost worker costs only the stages that it was running, so spot instances will do:
      # InstanceMarketOptions: { MarketType: spot }

# Named one by one, so that no photo or secret in the checkout is copied.
file_mounts:
  ~/perbite/perbite_core: ./perbite_core
  ~/perbite/perbite_ray: ./perbite_ray
  ~/perbite/perbite_tui: ./perbite_tui
  ~/perbite/pyproject.toml: ./pyproject.toml
  ~/perbite/README.md: ./README.md
  ~/perbite/LICENSE: ./LICENSE
  ~/perbite/NOTICE.md: ./NOTICE.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  # A new instance may still be running apt for itself.
  - until sudo apt-get update && sudo apt-get install --yes python3-venv git; do sleep 10; done
  # The image's own Python is too old.
  - python3 -m venv ~/uv && ~/uv/bin/pip install uv==0.14.1
  - ~/uv/bin/uv venv --seed --allow-existing --python 3.14 ~/venv
  - >-
    grep -q RAY_USAGE_STATS ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=off' >> ~/.bashrc
  - >-
    ~/venv/bin/pip install ~/perbite'[paper]' 'ray[default]==2.61.0'
    av==19.2.0 diffusers==0.44.0 einops==0.8.2 manifold3d==4.0.0 numpy==2.6.0
    onnxruntime==1.32.0 opencv-python-headless==5.1.0.95 pillow==13.1.0 pydantic==2.14.4
    pymeshfix==0.18.1 scikit-image==0.26.0 scipy==1.18.1 torch==2.16.0 torchvision==0.29.2
    transformers==5.27.1 trimesh==5.3.0
  - ~/venv/bin/python -m perbite_core.models.install
head_setup_commands:
  - ~/venv/bin/pip install boto3
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --include-dashboard=false --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
