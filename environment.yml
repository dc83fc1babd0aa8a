# In a clone of the repository: conda env create --file environment.yml (or the same with mamba or micromamba).
# conda-forge gives a CUDA build of PyTorch where it finds an NVIDIA driver, and a CPU build elsewhere. On a cluster's
# login node, which has no GPU, set CONDA_OVERRIDE_CUDA to the CUDA version that nvidia-smi shows on the compute nodes.
name: bbb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11  # Binder understands only this form, and would start from 3.10 otherwise
  - pytorch>=2.11
  - torchvision
  - matplotlib-base>=3.9
  - jupyterlab
  - pip
  - pip:
      - --editable .[book]
