package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// The release that upgrades and benchmarks start from.
const (
	releasedVersion = "0.2.0"
	releasedCommit  = "297768c"
)

// Binary is the Caddy that tests share: CONNECT_VERIFY_BINARY, or else a
// build of the checkout, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := sharedBinary()
	Must(t, err)
	return path
}

const raceBinary = "caddy-race"

var sharedBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("CONNECT_VERIFY_BINARY"); path != "" {
		return path, nil
	}
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return withRaceDetector()
	}
	return quickBinary()
})

// RaceBinary is the checkout with the race detector, whether or not the test has that.
func RaceBinary(t testing.TB) string {
	t.Helper()
	path, err := withRaceDetector()
	Must(t, err)
	return path
}

var withRaceDetector = sync.OnceValues(func() (string, error) { return build(raceBinary, "-race", noDebugInfo) })

// QuickBinary is the checkout as `make build` builds it. It starts several times faster than one with the race detector.
func QuickBinary(t testing.TB) string {
	t.Helper()
	path, err := quickBinary()
	Must(t, err)
	return path
}

var quickBinary = sync.OnceValues(func() (string, error) { return build("caddy") })

// noDebugInfo shortens linking. Stack traces keep their names and lines.
const noDebugInfo = "-ldflags=-s -w"

// build builds the checkout with these flags, into its bin folder. Go links nothing if the binary there is up to date.
func build(name string, flags ...string) (string, error) {
	return makeInBin(name, func(path string) error { return goBuild(Root(), path, flags...) })
}

// ReleasedBinary is the last release. It is built once from the checkout's history, and kept in the bin folder.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	path, err := makeInBin("caddy-"+releasedVersion, func(path string) error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		return goBuild(releasedSource(t), path, "-buildvcs=false", noDebugInfo)
	})
	Must(t, err)
	return path
}

func releasedSource(t testing.TB) (dir string) {
	t.Helper()
	dir = t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	if exec.Command(Program(t, "git"), "-C", Root(), "archive", "--output", archive, releasedCommit).Run() != nil {
		Skip(t, "this checkout lacks the history of release "+releasedVersion+", which a full clone has")
	}
	Must(t, exec.Command("tar", "-xf", archive, "-C", dir).Run())
	return dir
}

// makeInBin holds a lock while it makes a file in the bin folder, since several packages' tests may want it at once.
func makeInBin(name string, write func(path string) error) (string, error) {
	path := filepath.Join(Root(), "bin", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close() //nolint:errcheck // nothing was written
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	return path, write(path)
}

func goBuild(source, output string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", output}, flags, []string{"./cmd/caddy"})...)
	cmd.Dir = source
	cgo := "CGO_ENABLED=0"
	if slices.Contains(flags, "-race") {
		cgo = "CGO_ENABLED=1"
	}
	cmd.Env = append(cmd.Environ(), cgo)
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building caddy: %w\n%s", err, printed)
	}
	return nil
}
