name: Test on a GPU

on:
  workflow_dispatch:
    inputs:
      runner:
        description: The label of a runner that has an NVIDIA GPU
        default: gpu
        required: true

permissions:
  contents: read

jobs:
  test-gpu:
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: nvidia-smi
      - run: make test-gpu
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: gpu-record
          path: bbb-results/records/bench-*
