# conda env create -f environment.yml && conda activate odvlab && make reproduce
# pyproject.toml is the source of these bounds, and a test keeps the two in step.
name: odvlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - make
  - beautifulsoup4>=4.12
  - h5py>=3.11
  - hypothesis>=6.100
  - ipykernel>=6.29
  - ipython>=8.20
  - ipywidgets>=8.1
  - jinja2>=3.1.2
  - joblib>=1.5
  - jupyter_client>=8.6
  - jupyterlab>=4.2
  - latex2mathml>=3.77
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - nbclient>=0.10
  - nbconvert>=7.16.5
  - nbformat>=5.10
  - nbval>=0.11
  - numpy>=2.0
  - pandas>=2.2.2
  - papermill>=2.6
  - pillow>=11.3
  - psutil>=6.0
  - pygments>=2.17
  - pytest>=8.2
  - pytest-xdist>=3.6
  - scikit-learn>=1.6
  - scipy>=1.14
  - seaborn-base>=0.13.2
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - traitlets>=5.14
