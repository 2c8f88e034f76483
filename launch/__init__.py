"""Start jobs: the ``pyshmem`` command, ``launch.run`` and the pytest plugin."""
