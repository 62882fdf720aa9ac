package bench

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// procFile is one of those in which Linux describes a running process.
func procFile(t *testing.T, cmd *exec.Cmd, name string) string {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", cmd.Process.Pid, name))
	check(t, err)
	return string(text)
}

// statusOf returns a figure such as VmRSS, the resident memory, or VmHWM, its peak.
func statusOf(t *testing.T, cmd *exec.Cmd, figure string) string {
	t.Helper()
	kib, err := strconv.Atoi(regexp.MustCompile(figure + `:\s*(\d+)`).FindStringSubmatch(procFile(t, cmd, "status"))[1])
	check(t, err)
	return fmt.Sprintf("%d MiB", kib>>10)
}

func cpuTime(t *testing.T, cmd *exec.Cmd) (sum time.Duration) {
	t.Helper()
	for _, field := range strings.Fields(procFile(t, cmd, "stat"))[13:15] { // User and system time, in hundredths of a second.
		ticks, err := strconv.Atoi(field)
		check(t, err)
		sum += time.Duration(ticks) * 10 * time.Millisecond
	}
	return sum
}
