# packages-kept LABEL names the config files that the upgrade has put beside edited ones.
field kept; find /etc \( -name '*.dpkg-dist' -o -name '*.ucf-dist' \) -cnewer "$packages/$1/began" | sort
