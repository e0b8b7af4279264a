# The course from conda-forge, in place of start.py:
#   conda env create -f environment.yml && conda activate transformers-course && course lab
name: transformers-course
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - executing>=2.1
  - huggingface_hub>=1.0
  - hypothesis>=6.100
  - ipykernel>=6.29
  - ipython>=8.20
  - jinja2>=3.1
  - jupyter_client>=8.6
  - jupyterlab>=4.2
  - markupsafe>=2.1
  - matplotlib-base>=3.9
  - mypy>=1.15
  - nbclient>=0.10
  - nbformat>=5.10
  - nbval>=0.11
  - numpy>=2.0
  - pandas>=2.2
  - papermill>=2.7
  - pillow>=10.0
  - pooch>=1.8
  - psutil>=6.0
  - pytest-xdist>=3.6
  - pytest>=8.2
  - pytorch>=2.11
  - requests>=2.32
  - ruff>=0.12
  - sacrebleu>=2.4
  - safetensors>=0.6
  - scikit-learn>=1.5
  - scipy>=1.13
  - seaborn>=0.13.2
  - tokenizers>=0.22
  - tqdm>=4.66
  - transformers>=5.0
  - pip
  - pip:
      - import-linter>=2.1
      - py-landlock>=0.1.1; sys_platform == 'linux'
      - pyseccomp>=0.1.2; sys_platform == 'linux'
      - -e .
