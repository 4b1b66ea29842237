# restore-programs VERSION is the job that takes a node's programs back.
install_programs "$1"
