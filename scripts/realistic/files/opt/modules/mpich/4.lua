whatis("MPICH, in place of Open MPI")
prepend_path("PATH", "/opt/mpich/bin")
