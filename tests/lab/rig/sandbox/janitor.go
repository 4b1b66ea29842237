package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// janitor waits for the end of its input, which comes when the program outside the sandbox ends or is killed.
// A cgroup can go only once its processes have, so it tries for a minute.
const janitor = `
cat >/dev/null
for attempt in $(seq 120); do
  find /sys/fs/cgroup -depth -type d \( -name "${0##*/}" -o -path "*/${0##*/}/*" \) -delete 2>/dev/null && rm -rf "$0" 2>/dev/null && exit
  sleep 0.5
done
exit 1
`

// startJanitor returns a function that has the sandbox's remains removed now, and waits for that.
func startJanitor(dir string) (sweep func() error, err error) {
	cmd := exec.Command("sh", "-c", janitor, dir)
	// A session of its own keeps it from the signals that end the rest.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Dir = string(os.PathSeparator)
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() error {
		input.Close()
		if cmd.Wait() != nil {
			return fmt.Errorf("%s, or a cgroup of that name, could not be removed", dir)
		}
		return nil
	}, cmd.Start()
}
