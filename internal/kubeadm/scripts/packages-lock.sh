# Says who holds one of dpkg's locks. They are POSIX locks, which flock does not see.
field holders
lslocks --noheadings --notruncate --output PID,PATH | while read -r pid path; do
  case $path in /var/lib/dpkg/lock | /var/lib/dpkg/lock-frontend)
    echo "$(tr '\0' ' ' <"/proc/$pid/cmdline" | cut -c1-80)(process $pid)" ;;
  esac
done | sort -u
