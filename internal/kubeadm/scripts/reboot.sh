# reboot MODE
if [ "$1" = force ]; then systemctl reboot --force; else systemctl reboot --no-block; fi
