---
galaxy_info:
  namespace: rota
  role_name: rota
  author: The Rota project
  description: Sets up the controller, compute nodes and login hosts of a Rota cluster
  license: MIT OR Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
