# The real proxy that the dashboard's access control is tested behind.
name: jobfit-nginx
channels:
  - conda-forge
dependencies:
  - nginx
