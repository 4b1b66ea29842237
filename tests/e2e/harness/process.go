package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// patience bounds one command, so that a hang fails its own test and shows what was printed.
func patience() time.Duration {
	if labtest.Real() {
		return 30 * time.Minute
	}
	return 8 * time.Minute
}

// Result is what a command did.
type Result struct {
	// Output is Stdout and Stderr as they came.
	Output, Stdout, Stderr string
	// Status is the exit status, or -1 after a signal.
	Status int
	Took   time.Duration

	t       testing.TB
	command string
}

// Succeeds ends the test unless the command succeeded, and printed each text.
func (r Result) Succeeds(texts ...string) Result {
	r.t.Helper()
	if r.Status != 0 {
		r.t.Fatalf("%s failed with status %d:\n%s", r.command, r.Status, r.Output)
	}
	return r.prints(texts)
}

// Fails ends the test unless the command failed, without a panic, and printed each text.
func (r Result) Fails(texts ...string) Result {
	r.t.Helper()
	if r.Status == 0 || strings.Contains(r.Output, " [running]:") {
		r.t.Fatalf("%s should have failed cleanly, but ended with status %d:\n%s", r.command, r.Status, r.Output)
	}
	return r.prints(texts)
}

// Exits ends the test unless the command had this status, and printed each text.
func (r Result) Exits(status int, texts ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s ended with status %d, and not %d:\n%s", r.command, r.Status, status, r.Output)
	}
	return r.prints(texts)
}

// HasNoWarning fails the test on any but the one about the catalog's age, which only says what day the test ran on.
func (r Result) HasNoWarning() {
	r.t.Helper()
	if strings.Contains(strings.ReplaceAll(r.Output, "warning: The catalog is ", ""), "warning") {
		r.t.Errorf("%s printed a warning:\n%s", r.command, r.Output)
	}
}

func (r Result) prints(texts []string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Output, text) {
			r.t.Fatalf("%s did not print %q:\n%s", r.command, text, r.Output)
		}
	}
	return r
}

// Process is a command that runs in the background. It is killed when its test ends.
type Process struct {
	cmd                    *exec.Cmd
	child                  *tools.Child
	started                time.Time
	output, stdout, stderr buffer
}

// Background starts a program with this stack selected.
func (s *Stack) Background(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	cmd := s.workspace.Command(context.WithoutCancel(t.Context()), program, args...)
	p := &Process{cmd: cmd, started: time.Now()}
	cmd.Dir, cmd.Env = s.scratch.Dir, append(cmd.Env, "PULUMI_STACK="+s.scratch.Name)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&p.stdout, &p.output), io.MultiWriter(&p.stderr, &p.output)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 2 * time.Second // A child that outlives the command may hold its output open.
	var err error
	p.child, err = tools.StartChild(cmd)
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return p
}

// Pid is that of the command itself.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the command has ended.
func (p *Process) Done() <-chan struct{} { return p.child.Done() }

// Context ends with the command.
func (p *Process) Context(t testing.TB) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-p.Done()
		cancel()
	}()
	return ctx
}

// Output is what the command has printed so far.
func (p *Process) Output() string { return p.output.String() }

// Wait waits for the command to end. Its output goes to the test's log.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	select {
	case <-p.Done():
	case <-time.After(patience()):
		t.Fatalf("%s still runs after %s:\n%s", p, patience(), p.Output())
	}
	r := Result{
		Output: p.Output(), Stdout: p.stdout.String(), Stderr: p.stderr.String(),
		Status: p.cmd.ProcessState.ExitCode(), Took: time.Since(p.started), t: t, command: p.String(),
	}
	t.Logf("%s: status %d after %s\n%.8000s", p, r.Status, r.Took.Round(time.Millisecond), r.Output)
	return r
}

// WaitFor waits until the command has printed a text, and ends the test if the command ends first.
func (p *Process) WaitFor(t testing.TB, text string) {
	t.Helper()
	for ended := false; !strings.Contains(p.Output(), text); {
		if ended || time.Since(p.started) > patience() {
			t.Fatalf("%s did not print %q:\n%s", p, text, p.Output())
		}
		select {
		case <-p.Done():
			ended = true
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Interrupt does what Ctrl-C at a terminal does.
func (p *Process) Interrupt() {
	if p.running() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT)
	}
}

// Terminate signals the command alone, as a service manager does.
func (p *Process) Terminate() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }

// Kill kills the command and all below it. Pulumi's stack then stays locked until `pulumi cancel`.
func (p *Process) Kill() {
	below := p.descendants()
	_ = p.cmd.Process.Kill()
	for _, pid := range below {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	<-p.Done()
}

func (p *Process) String() string {
	return strings.Join(append([]string{filepath.Base(p.cmd.Path)}, p.cmd.Args[1:]...), " ")
}

func (p *Process) running() bool { return p.cmd.Process.Signal(syscall.Signal(0)) == nil }

func (p *Process) descendants() []int {
	if !p.running() {
		return nil
	}
	pids := []int{p.cmd.Process.Pid}
	for i := 0; i < len(pids); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i]))
		for _, list := range lists {
			children, _ := os.ReadFile(list) // The thread may have ended.
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil {
					pids = append(pids, pid)
				}
			}
		}
	}
	return pids[1:]
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// KillProvider kills the hop provider below this command, and reports whether there was one.
func (p *Process) KillProvider() (found bool) {
	for _, pid := range p.Providers() {
		found = syscall.Kill(pid, syscall.SIGKILL) == nil || found
	}
	return found
}

// SuspendProvider stops the hop provider below this command, as a laptop's lid would, until resume is called.
func (p *Process) SuspendProvider(t testing.TB) (resume func()) {
	t.Helper()
	pids := p.Providers()
	require.NotEmpty(t, pids)
	signal := func(sent syscall.Signal) {
		for _, pid := range pids {
			require.NoError(t, syscall.Kill(pid, sent))
		}
	}
	signal(syscall.SIGSTOP)
	// On a busy machine its threads run on for a while.
	require.Eventually(t, func() bool { return !slices.ContainsFunc(pids, runs) }, time.Minute, time.Millisecond)
	return func() { signal(syscall.SIGCONT) }
}

// runs reports whether a process has a thread that is neither stopped nor dead.
func runs(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	return slices.ContainsFunc(threads, func(thread string) bool {
		status, _ := os.ReadFile(thread) // It may have ended.
		return awake.Match(status)
	})
}

var awake = regexp.MustCompile(`State:\s[RSD]`)

// Providers lists the processes of the hop provider below this command.
func (p *Process) Providers() (pids []int) {
	for _, pid := range p.descendants() {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); strings.HasPrefix(filepath.Base(program), "pulumi-resource-hop") {
			pids = append(pids, pid)
		}
	}
	return pids
}
